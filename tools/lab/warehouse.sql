CREATE ROLE analyst LOGIN;
CREATE DATABASE warehouse;
\connect warehouse
CREATE TABLE sales (region text, quarter integer, amount integer);
INSERT INTO sales VALUES
    ('north', 1, 1200), ('north', 2, 1350), ('north', 3, 1500),
    ('south', 1, 900), ('south', 2, 870), ('south', 3, 640),
    ('west', 1, 400), ('west', 2, 780), ('west', 3, 1410);
GRANT SELECT ON sales TO analyst;
