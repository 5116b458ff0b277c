"""The built-in prompts and chats. After any change here, earlier recordings are refused as references."""

# ruff: noqa: RUF001

from pydantic import JsonValue

from collectors.live.probes.attempt import Record

_SUBJECTS = (
    *("how tides arise", "why bread rises", "the first railways", "how vaccines train the body", "the Silk Road"),
    *("why prices rise", "how bees find flowers", "the life of a star", "how a jury works", "the rules of chess"),
    *("why volcanoes erupt", "the printing press", "how to read a contour map", "why we sleep", "the origins of jazz"),
)
_EXPOSITIONS = (
    "From an encyclopedia's article on {}:\n\n",
    "Lecture notes. Today's subject is {}. The first thing to understand is",
    "A child asked her uncle about {}. He thought for a moment and said,",
    "Five common mistakes about {}, and what is true instead:\n\n1.",
)
_PEOPLE = ("Marta", "Old Tobias", "The night nurse", "Captain Okafor", "A boy named Ravi", "The new judge")
_OPENINGS = (
    "{} had missed the last ferry, and the only light on the quay came from",
    "{} opened the letter twice before believing it. It said:",
    '{} put down the telephone. "They have found it," ',
    "{} kept a diary all that winter. The entry for the ninth of January reads:",
    "{} was asked to speak at the wedding, and began like this:",
)
_JOBS = (
    *("Merge two sorted lists", "Count the words in a file", "Find the shortest path in a graph"),
    *("Parse a date such as 1999-04-17", "Retry a request with a growing delay", "Check that brackets are balanced"),
)
_PROGRAMS = (
    "# {}.\ndef ",
    "/** {}. */\nexport function ",
    "/// {}.\npub fn ",
    "#include <stdio.h>\n\n/* {}. */\nint ",
    "#!/bin/sh\n# {}.\n",
)
_SUMS = (
    "Multiply {a} by {b}, showing each step.\n\nStep 1:",
    "A train covers {a} km in {b} minutes. What is its speed in km/h?\nSolution:",
    "Solve for x: {b}x + {a} = {c}.\n\nFirst,",
    "A shop had {c} eggs, sold {a}, and packed the rest in boxes of {b}. How many were left over?\nAnswer:",
    "The greatest common divisor of {c} and {a}, by Euclid's algorithm:\n",
)
_TABLES = (
    '{{"order": {c}, "customer": "{word}", "items": [{{"name":',
    "id,town,founded,population,river\n{b},{word},1{a},{c},",
    "-- The {b} best customers in {word}, by last year's revenue\nSELECT",
    "# Deployment of the service {word}\napiVersion: apps/v1\nkind:",
    '<!doctype html>\n<title>{word}: room {a}</title>\n<form method="post">\n',
)
_PLACES = ("Lindholm", "Carrow", "Ostrava", "Belmonte", "Kisumu", "Tarn")
_LANGUAGES = (
    "Le marché ouvre à six heures, et|Pour réussir une soupe à l'oignon, il faut|Chère Madame, je vous écris pour",
    "Als der Zug endlich hielt,|Die größten Flüsse Europas sind|Wer ein Fahrrad reparieren möchte, braucht",
    "Aquella mañana nadie abrió la tienda porque|¿Por qué es azul el cielo? La razón|Para plantar un olivo,",
    "春天到了，村子里的人们|学习一门外语最重要的是|长江是中国最长的河流，它",
    "駅を出ると、雨が降っていた。|おいしいご飯を炊くには、まず|日本の四季について説明します。",
    "Поздно вечером в дверь постучали, и|Чтобы выучить язык, нужно|Байкал известен тем, что",
    "في صباح يوم بارد خرج المعلم|تعد القراءة من أهم|لتحضير القهوة نحتاج إلى",
    "एक गाँव में एक किसान रहता था।|पानी बचाने के लिए हमें|भारत की सबसे लंबी नदी",
    "Quando o barco chegou ao porto,|A melhor maneira de poupar dinheiro é|O café chegou ao Brasil",
    "어제 도서관에서 친구를 만났는데|김치를 만들려면 먼저|서울은 한국의 수도이며",
)
_DAYS = (
    "On Monday the carpenter measured the hall and found the north wall {b} centimetres out of true.",
    "A lorry brought {a} roof tiles from the quarry, of which a dozen were cracked.",
    "The treasurer reported that {c} crowns remained, and that the bank would lend no more before spring.",
    "Rain came through the gallery twice, and the piano had to be moved to the school.",
    "Two neighbours complained of the noise, and a third offered to cook for the workers.",
    "Under the old floor they found a tin box with a map, three coins and a list of names.",
    "The inspector asked for a second stair, which nobody had planned for.",
    "It was agreed by seven votes to four to keep the clock, although it has not run for years.",
)
_ENDINGS = (
    "In summary,",
    "The three most urgent problems, with the figures given above, are",
    "Question: How many tiles were delivered, and what was found under the floor?\nAnswer:",
    "The same report, written as a letter to a friend:\n\nDear",
    "The same report in French:\n\n",
)


def _figures(n: int) -> dict[str, int]:
    return {"a": 101 + n * 389 % 800, "b": 12 + n * 29 % 80, "c": 1003 + n * 2777 % 8000}


def _eight(n: int) -> list[str]:
    """One of each sort, so that a small probe is varied too."""
    figures, place = _figures(n), _PLACES[n % 6]
    report = " ".join(_DAYS[(n + 3 * at) % 8] for at in range(8)).format(**figures)
    return [
        _EXPOSITIONS[n % 4].format(_SUBJECTS[n % 15]),
        _PROGRAMS[n % 5].format(_JOBS[n % 6]),
        _SUMS[n % 5].format(**figures),
        f"Report on the rebuilding of the town hall at {place}\n\n{report}\n\n{_ENDINGS[n % 5]}",
        _LANGUAGES[n % 10].split("|")[n % 3],
        _OPENINGS[n % 5].format(_PEOPLE[n % 6]).rstrip(),
        _TABLES[n % 5].format(word=place, **figures),
        _EXPOSITIONS[(59 - n) % 4].format(_SUBJECTS[(59 - n) % 15]),
    ]


PROMPTS = [prompt for n in range(30) for prompt in _eight(n)]

FOR_THE_TOKENIZER = [
    " ".join(_LANGUAGES),
    "  Two spaces,\ttabs\t\tand\r\nline ends\n\n\n        don't I'LL camelCase snake_case ALLCAPS ",
    "0 12 345 6789 3.14159 1,000,000 2^64 1e-9 0xFF a->b != <= ::= https://example.org/a?b=c#d",
    "caf\u00e9 cafe\u0301 \ufb01n \uff21 \u00a0\u200b \u03a9\u03bc\u03ad\u03b3\u03b1 \u2211 \U0001f600 \U0001f9ea",
    "<s></s><unk><|endoftext|><|im_start|><|im_end|><|eot_id|>[INST]<start_of_turn><think></think><tool_call>",
]


def _turn(role: str, content: str) -> Record:
    return {"role": role, "content": content}


_ASKED = _turn("user", "How deep is the water at Carrow?")
_TOOL: JsonValue = {
    "type": "function",
    "function": {
        "name": "depth",
        "description": "The depth of a harbour, in metres.",
        "parameters": {"type": "object", "properties": {"harbour": {"type": "string"}}, "required": ["harbour"]},
    },
}
_CALL: JsonValue = {
    "id": "call00001",
    "type": "function",
    "function": {"name": "depth", "arguments": '{"harbour": "Carrow"}'},
}

CHATS: dict[str, Record] = {
    "plain": {"messages": [_ASKED]},
    "system": {"messages": [_turn("system", "You are a pilot. Answer briefly."), _ASKED]},
    "turns": {"messages": [_ASKED, _turn("assistant", "About nine metres."), _turn("user", "And at low tide?")]},
    "tools": {"messages": [_ASKED], "tools": [_TOOL]},
    "tool_result": {
        "messages": [
            _ASKED,
            _turn("assistant", "") | {"tool_calls": [_CALL]},
            _turn("tool", "9") | {"tool_call_id": "call00001"},
        ],
        "tools": [_TOOL],
        "tool_choice": "none",  # which a server without a tool parser accepts too
    },
}
