"""Makes a request with one of Python's clients."""

import asyncio
import http.client
import urllib.error
import urllib.parse
import urllib.request


def with_urllib(order):
    request = urllib.request.Request(order["url"], order["body"].encode() or None, order["headers"])
    try:
        response = urllib.request.urlopen(request, timeout=order["timeout"])
    except urllib.error.HTTPError as error:
        response = error
    return {"status": response.status, "answer": response.headers["x-answer"], "body": response.read().decode()}


def with_http_client(order):
    url = urllib.parse.urlsplit(order["url"])
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(url.netloc, timeout=order["timeout"])
    target = f"{url.path}?{url.query}".removesuffix("?")
    connection.request(order["method"], target, order["body"].encode() or None, order["headers"])
    response = connection.getresponse()
    if location := response.getheader("location"):
        return with_http_client(order | {"url": location})
    return {"status": response.status, "answer": response.getheader("x-answer"), "body": response.read().decode()}


def describe(response):
    return {
        "status": response.status_code,
        "answer": response.headers.get("x-answer"),
        "body": response.content.decode(),
    }


def with_requests(order):
    import requests

    return describe(requests.request(data=order.pop("body").encode(), **order))


def with_httpx(order):
    import httpx

    return describe(httpx.request(content=order.pop("body"), follow_redirects=True, **order))


async def with_async_httpx(order):
    import httpx

    async with httpx.AsyncClient(follow_redirects=True) as client:
        return describe(await client.request(content=order.pop("body"), **order))


async def all_at_once(orders):
    return await asyncio.gather(*map(with_async_httpx, orders))
