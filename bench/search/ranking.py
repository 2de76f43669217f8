"""Compares the ranking of `search_resources` with SQLite's FTS5 on documentation trees.

Usage: ranking.py MCPCAST TREE...

A tree's queries are its own links: the text is the query, and the page that it leads to is the
answer. If questions/ has a file named like the tree, its model-labelled questions are asked too.
"""

import html
import json
import posixpath
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

LIMIT = 10
MAX_LINKS = 400
SUFFIXES = {".md", ".rst", ".txt", ".html"}
# The weights of path, title, headings and body. FTS5 is given the best for each set of queries.
FTS5_WEIGHTS = [(1, 1, 1, 1), (2, 5, 2, 1), (5, 10, 5, 1), (10, 20, 3, 1), (20, 50, 10, 1)]
STOP_WORDS = re.compile(
    "a|about|an|and|are|as|at|be|by|can|could|do|does|for|from|how|i|if|in|into|is|it|me|my|of|on"
    "|or|s|should|so|that|the|there|this|to|was|we|what|when|where|which|who|why|will|with|would"
    "|you|your"
)

Pages = dict[str, str]
Queries = dict[str, set[str]]


def without_tags(text: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", " ", text))


def links(pages: Pages) -> Iterator[tuple[str, str]]:
    """Yields the text and the target of each link from one page to another."""
    labels = {
        label.lower(): path
        for path, text in pages.items()
        for label in re.findall(r"^\.\. _([^:\n]+):$", text, re.MULTILINE)
    }
    for path, text in pages.items():
        roles = re.findall(r":ref:`([^`<]+)<([^>]+)>`", text)
        found = [(words, labels.get(label.lower(), "")) for words, label in roles]
        relative = re.findall(r"\[([^\]\[]+)\]\(([^)#]+\.md)", text)
        anchors = re.findall(r'<a [^>]*href="([^"#]+\.html)[^>]*>(.*?)</a>', text, re.DOTALL)
        relative += [(without_tags(words), target) for target, words in anchors]
        for words, target in relative:
            found.append((words, posixpath.normpath(posixpath.join(path, "..", target))))
        for words, target in found:
            if target in pages and target != path:
                yield words, target


def link_queries(pages: Pages) -> Queries:
    queries: Queries = defaultdict(set)
    for words, target in links(pages):
        # A text such as "Section 3.1" does not say what it leads to.
        if re.search(r"[A-Za-z]{3}", words) and not re.search(r"\d\.\d|\s\d+$", words):
            queries[" ".join(words.split())].add(target)
    clear = sorted(query for query, targets in queries.items() if len(targets) <= 2)
    chosen = random.Random(1).sample(clear, min(len(clear), MAX_LINKS))
    return {query: queries[query] for query in chosen}


def questions(tree: Path, pages: Pages) -> Queries:
    """Reads lines of a question, a tab, and the pages that answer it with spaces between."""
    file = Path(__file__).parent / "questions" / f"{tree.name}.tsv"
    rows = [line.split("\t") for line in file.read_text().splitlines()] if file.exists() else []
    queries = {question: set(answers.split()) for question, answers in rows}
    if missing := set().union(*queries.values()) - pages.keys():
        sys.exit(f"{tree} lacks {sorted(missing)}")
    return queries


class Fts5:
    def __init__(self, pages: Pages) -> None:
        self.database = sqlite3.connect(":memory:")
        self.database.execute(
            "create virtual table pages using "
            "fts5(path, title, headings, body, tokenize = 'porter unicode61 remove_diacritics 2')"
        )
        for path, text in pages.items():
            if path.endswith(".html"):
                found = re.findall(r"<(?:title|h[1-6])\b[^>]*>(.*?)</(?:title|h[1-6])>", text)
                headings, text = [without_tags(heading) for heading in found], without_tags(text)
            elif path.endswith(".md"):
                headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            else:
                headings = re.findall(r"^(.*\w.*)\n[-=~^*#\"+]{3,}$", text, re.MULTILINE)
            row = (path, "".join(headings[:1]), "\n".join(headings), text)
            self.database.execute("insert into pages values (?, ?, ?, ?)", row)

    def search(self, query: str, weights: tuple[int, ...]) -> list[str]:
        words = re.findall(r"\w+", query.lower())
        words = [word for word in words if not STOP_WORDS.fullmatch(word)] or words
        rows = self.database.execute(
            "select path from pages where pages match ? order by bm25(pages, ?, ?, ?, ?) limit ?",
            (" OR ".join(f'"{word}"' for word in words), *weights, LIMIT),
        )
        return [path for (path,) in rows]


class Mcpcast:
    """The binary with default settings, on standard input and output."""

    def __init__(self, binary: str, tree: Path) -> None:
        started = time.monotonic()
        command = [binary, "serve", "--stdio", str(tree)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8")
        client = {"name": "ranking", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        while "still incomplete" in self.call("index"):
            pass
        self.build_seconds = time.monotonic() - started
        self.latencies: list[float] = []

    def request(self, method: str, **params: object) -> str:
        assert self.process.stdin and self.process.stdout
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return next(line for line in self.process.stdout if "id" in json.loads(line))

    def call(self, query: str) -> str:
        arguments = {"query": query, "limit": LIMIT}
        reply = self.request("tools/call", name="search_resources", arguments=arguments)
        return str(json.loads(reply)["result"]["content"][0]["text"])

    def search(self, query: str) -> list[str]:
        started = time.monotonic()
        text = self.call(query)
        self.latencies.append(time.monotonic() - started)
        return [unquote(path) for path in re.findall(r"^file:///([^\s:]+)", text, re.MULTILINE)]

    def finish(self) -> str:
        """Stops the binary, and returns what it cost."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024
        self.process.communicate()
        milliseconds = [1000 * cut for cut in statistics.quantiles(self.latencies, n=100)]
        return (
            f"built in {self.build_seconds:.1f} s, peak memory {peak} MiB, "
            f"search p50 {milliseconds[49]:.1f} ms and p99 {milliseconds[98]:.1f} ms"
        )


def measure(queries: Queries, results: list[list[str]]) -> tuple[float, ...]:
    """Returns the mean reciprocal rank, and the shares of success at 1 and at 5."""
    ranks = [
        next((rank for rank, path in enumerate(paths, 1) if path in answers), float("inf"))
        for answers, paths in zip(queries.values(), results, strict=True)
    ]
    scores = [(1 / rank, rank <= 1, rank <= 5) for rank in ranks]
    return tuple(statistics.fmean(column) for column in zip(*scores, strict=True))


def read_pages(tree: Path) -> Pages:
    files = sorted(file for file in tree.rglob("*") if file.suffix in SUFFIXES and file.is_file())
    return {file.relative_to(tree).as_posix(): file.read_text("utf-8", "replace") for file in files}


def compare(binary: str, tree: Path) -> None:
    pages = read_pages(tree)
    fts5, mcpcast = Fts5(pages), Mcpcast(binary, tree)
    for kind, queries in [("links", link_queries(pages)), ("questions", questions(tree, pages))]:
        if queries:
            ours = measure(queries, [mcpcast.search(query) for query in queries])
            theirs = max(
                measure(queries, [fts5.search(query, weights) for query in queries])
                for weights in FTS5_WEIGHTS
            )
            cells = [f"{one:.3f} / {other:.3f}" for one, other in zip(ours, theirs, strict=True)]
            print(f"| {tree.name} | {len(queries)} {kind} | {' | '.join(cells)} |", flush=True)
    megabytes = sum(map(len, pages.values())) / 1e6
    print(f"{tree.name}: {len(pages)} pages, {megabytes:.0f} MB, {mcpcast.finish()}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    print("Each cell is mcpcast / FTS5: MRR, success at 1, success at 5.")
    for argument in sys.argv[2:]:
        compare(sys.argv[1], Path(argument))
