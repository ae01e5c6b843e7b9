"""One redactor reads texts once, in this new process: `redactors NAME FILE`.

FILE is a JSON list of texts. The times are CPU time, and the first call is timed apart.
"""

import json
import sys
import time
from pathlib import Path

FIRST = "The refund for order A-1742 was sent to jo@example.org."


def deedbook():
    from redaction import redact

    return redact


def prefilter():
    """Deedbook's search for places worth a look. No rule runs, so nothing is redacted."""
    from redaction import Redactor

    redactor = Redactor()
    redactor.redact("")
    return redactor.may_change


def datafog():
    from datafog_core import scan_and_transform

    config = {"transform": {"default": {"strategy": "redact"}}}
    return lambda text: scan_and_transform(text, config)


def presidio():
    """Its pattern recognizers alone, without a language model."""
    import tldextract
    from presidio_analyzer import predefined_recognizers

    # Left alone, the e-mail recognizer downloads the list of public suffixes.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    kinds = ["Email", "Phone", "CreditCard", "Iban", "Ip", "UsSsn"]
    recognizers = [getattr(predefined_recognizers, f"{kind}Recognizer")() for kind in kinds]
    return lambda text: [each.analyze(text, each.supported_entities, None) for each in recognizers]


if __name__ == "__main__":
    name, file = sys.argv[1:]
    texts = json.loads(Path(file).read_bytes())
    redact = {each.__name__: each for each in (deedbook, prefilter, datafog, presidio)}[name]()
    began = time.process_time()
    redact(FIRST)
    ready = time.process_time()
    for text in texts:
        redact(text)
    print(json.dumps({"first": ready - began, "rest": time.process_time() - ready}))
