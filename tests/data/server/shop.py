"""An MCP server whose tools wexec offers to the code that it runs."""

import os
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

server = MCPServer("shop")
waiting = []


@server.tool()
def price(item: str, count: int = 1) -> float:
    """Returns the price of some of an item."""
    if item != "tea":
        raise ToolError(f"there is no {item}")
    return 3.5 * count


@server.tool(name="meet-others")
async def meet(names: list[str]) -> dict[str, int]:
    """Returns once another call has come."""
    waiting.append(names)
    while len(waiting) % 2:
        await anyio.sleep(0.01)
    return {"names": len(names)}


@server.tool()
def calls_so_far() -> int:
    return len(waiting)


@server.tool(name="list")
def listing(start: Annotated[int, Field(validation_alias="from")]) -> int:
    """Ends the server if it is given 0."""
    return start or os._exit(1)


server.run()
