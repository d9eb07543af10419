"""The working folder of a session lasts."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from support import eventually


def test_files_last_from_step_to_step_and_go_with_the_session(pool, language):
    with pool.session(language, scratch="/work") as session:
        session.write_file("in/[1] né.txt", "thé")
        copy = {
            "python": "open('out-7f3a', 'w').write(open('in/[1] né.txt').read() * 2)",
            "javascript": "const fs = require('fs')\n"
            "fs.writeFileSync('out-7f3a', fs.readFileSync('in/[1] né.txt', 'utf8').repeat(2))",
        }
        session.eval(copy[language])
        assert session.list_files() == ["in/[1] né.txt", "out-7f3a"]
        assert session.read_file(Path("out-7f3a")) == "théthé".encode()
        for path in ("in", "*", "missing"):
            with pytest.raises(FileNotFoundError):
                session.read_file(path)
        (on_host,) = Path(tempfile.gettempdir()).glob("wexec-scratch-*/*/out-7f3a")
    eventually(lambda: not on_host.parent.parent.exists())


def test_a_module_that_was_written_can_be_imported_also_from_asyncio(pool):
    async def main():
        async with await pool.asession("python") as session:
            assert not (await session.arun_code("import shop")).ok
            await session.awrite_file("shop.py", "price = 3")
            return (
                await session.aeval("import shop; shop.price"),
                await session.alist_files(),
                await session.aread_file("shop.py"),
            )

    assert asyncio.run(main()) == (3, ["shop.py"], b"price = 3")
