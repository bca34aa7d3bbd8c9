"""Presidio's two services, as LiteLLM's guardrail calls them. It runs in Presidio's environment."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_anonymizer import AnonymizerEngine, RecognizerResult

tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # else it fetches a list
analyzer, anonymizer = AnalyzerEngine(), AnonymizerEngine()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.reply("{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.endswith("analyze"):
            found = analyzer.analyze(body["text"], body["language"], body.get("entities"))
            fields = ("entity_type", "start", "end", "score")
            self.reply(json.dumps([{name: getattr(one, name) for name in fields} for one in found]))
        else:
            found = list(map(RecognizerResult.from_json, body["analyzer_results"]))
            self.reply(anonymizer.anonymize(body["text"], found).to_json())

    def reply(self, text):
        data = text.encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *message):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
