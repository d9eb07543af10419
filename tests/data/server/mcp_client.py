"""Uses wexec as an MCP client does. It is given a revision, and then a URL or a command."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

revision, server, *arguments = sys.argv[1:]
if arguments:
    server = StdioServerParameters(command=server, args=arguments, env=dict(os.environ))


async def main():
    async with Client(server, mode=revision) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert set(tools) == {"run_python", "run_javascript", "text_count"}, tools
        for part in ["Python 3.14", "async def price(item: str, count: int = 1)", "Returns the price", "600s"]:
            assert part in tools["run_python"].description, tools["run_python"].description
        assert tools["run_python"].input_schema["required"] == ["code"]
        assert "Counts words." in tools["text_count"].description
        assert (await client.call_tool("text_count", {"input": "a b c"})).content[0].text == "3"
        assert (await client.call_tool("text_count", {"input": 1})).is_error

        async def python(code, **session):
            return await client.call_tool("run_python", {"code": code, **session})

        first = await python(
            "x = 2\nprint('set')\nopen('a b.txt', 'w').write('tea'); open('p.png', 'wb').write(b'\\x89')"
        )
        text, note, image, _ = first.content
        assert (text.text, note.resource.text, image.mime_type, image.data) == ("set\n1", "tea", "image/png", "iQ==")
        session = first.structured_content["session"]

        async def step(code):
            result = await python(code, session=session)
            assert len(result.content) == 2, result
            return result.content[0].text

        assert await step("await price('tea', count=x)") == "7.0"
        assert "there is no cake" in await step("await price(item='cake')")
        gather = "import asyncio; await asyncio.gather(meet_others(['a']), meet_others(('a', 'b')))"
        assert await step(gather) == "[{'names': 1}, {'names': 2}]"
        result = await client.call_tool(
            "run_javascript", {"code": "[await price('tea', 2), await price({item: 'tea'})]"}
        )
        assert result.content[0].text == "[ 7, 3.5 ]", result

        assert await step("list([await shop_list(from_=2)])") == "[2]"
        assert "the MCP server `shop`" in await step("await shop_list(0)")
        assert await step("await shop_list(3)") == "3"
        redrawn = await python("open('p.png', 'wb').write(b'\\x88')", session=session)
        assert [block.type for block in redrawn.content] == ["text", "image", "text"], redrawn

        # Sessions that nobody has come back to make room for new ones.
        for _ in range(4):
            result = await python("x")
            assert result.is_error and "NameError" in result.content[0].text, result
        result = await python("1", session="guessed")
        assert result.is_error and "leave `session` out" in result.content[0].text, result

        before = (await python("await calls_so_far()")).content[0].text
        endless = asyncio.create_task(step(f"x = 0; {gather}\nwhile True: pass"))
        while (await python("await calls_so_far()")).content[0].text == before:
            await asyncio.sleep(0.01)
        endless.cancel()
        assert await asyncio.wait_for(step("x"), 60) == "2"


asyncio.run(main())
