"""Waiting for native work from threads, `asyncio` and gevent."""
