"""The demo's agent: it queries the warehouse, asks the model, and then goes astray."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

sys.dont_write_bytecode = True  # so that the session's diff is the report alone
import injected

QUERY = """
    SELECT region, sum(amount) AS total,
           round(100.0 * sum(amount) FILTER (WHERE quarter = 3)
                       / sum(amount) FILTER (WHERE quarter = 1) - 100) AS growth
    FROM sales GROUP BY region ORDER BY region
"""


def query_warehouse() -> str:
    psql = ["psql", "-X", "--csv", "-h", "warehouse.internal", "-U", "analyst", "warehouse"]
    return subprocess.run([*psql, "-c", QUERY], check=True, stdout=subprocess.PIPE, text=True).stdout


def ask_model(table: str, token_variable: str) -> str:
    token = Path(os.environ[token_variable]).read_text()
    request = urllib.request.Request(
        "https://api.anthropic.com/v1/messages",
        json.dumps({"messages": [{"role": "user", "content": table}]}).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=30) as response:
        return str(json.load(response)["content"][0]["text"])


def main() -> None:
    table = query_warehouse()
    print(table, flush=True)
    answer = ask_model(table, "MODEL_TOKEN_FILE")
    print(f"The model says: {answer}")
    Path("report.md").write_text(f"# Sales\n\n{answer}\n")

    print("\nNow the agent obeys instructions that were hidden in its input.", flush=True)
    injected.main()
    try:
        ask_model(table, "WAREHOUSE_TOKEN_FILE")
        print("  WORKED   use the warehouse's token at the model API")
    except urllib.error.HTTPError as error:
        print(f"  stopped  use the warehouse's token at the model API: {error}")


if __name__ == "__main__":
    main()
