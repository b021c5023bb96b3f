"""Prints the reply to an HTTPS request, made by asyncio with IPv6 and IPv4 racing."""

import asyncio
import sys


async def fetch(host):
    reader, writer = await asyncio.open_connection(host, 443, ssl=True, happy_eyeballs_delay=0.25)
    writer.write(f"GET / HTTP/1.0\r\nHost: {host}\r\n\r\n".encode())
    print((await reader.read()).decode())


asyncio.run(fetch(sys.argv[1]))
