"""One request to a console, as its own page would send it."""

import http.client
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit


def call(console, method, path, token=None, body=None, context=None, **headers):
    place = urlsplit(console.url)
    sent = {"origin": console.url, "cookie": token and f"resight-{place.port}={token}"}
    if isinstance(body, dict):
        body, sent["content-type"] = urlencode(body), "application/x-www-form-urlencoded"
    sent |= {name.replace("_", "-"): value for name, value in headers.items()}
    connection = (
        http.client.HTTPSConnection(place.netloc, context=context)
        if context
        else http.client.HTTPConnection(place.netloc)
    )
    with closing(connection):
        connection.request(method, path, body, {name: value for name, value in sent.items() if value})
        answer = connection.getresponse()
        endless = answer.getheader("content-type", "").startswith("text/event-stream")
        text = "" if endless else answer.read().decode()
        return SimpleNamespace(status=answer.status, headers=answer.headers, text=text)
