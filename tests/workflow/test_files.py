import codecs
import subprocess
import sys

import pytest

from tests.support.repo import JOBS, workflow

BROKEN = workflow("'0 2 31 * *'  # 月末の締め", "0 9 * * *", "'0 5 * * *' timezone=Asia/Tokio")
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 LE": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "UTF-16 BE without a BOM": lambda text: text.encode("utf-16-be"),
    "Japanese and emoji": lambda text: text.replace("Nightly", "夜間バッチ 🌙").encode(),
    "false line ends": lambda text: text.replace("Nightly", '"a\x85b\u2028c"').encode(),
    "tabs": lambda text: text.replace("\njobs", "\n\t\n\t# note\njobs").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_findings_however_it_was_saved(lint, way):
    expected = lint(BROKEN)
    assert [finding["rule"] for finding in expected] == ["short-month", "annotation-syntax", "invalid-option"]
    assert lint(SAVED[way](BROKEN)) == expected


@pytest.mark.parametrize("way", SAVED)
def test_fix_keeps_every_other_byte(lint, way):
    wrong = f"name: Nightly\n# cronium： 0 2 * * *  # 毎晩\non:\n  workflow_dispatch:\n{JOBS}"
    assert lint.apply_fixes(SAVED[way](wrong)) == SAVED[way](workflow("'0 2 * * *'  # 毎晩"))


def test_a_french_cp1252_file_is_not_utf_8(lint):
    content = workflow("'0 2 * * *'  # Génère les données référencées").encode("cp1252")
    finding = lint.only(content, status=1)
    assert finding["rule"] == "yaml-syntax"
    assert finding["message"] == "the file is not UTF-8"
    assert finding["help"] == "save it as UTF-8"
    assert finding["line"] == 3


@pytest.mark.parametrize(
    ("remark", "encoding"),
    [
        ("毎晩のバッチ", "cp932"),
        ("毎晩のバッチ", "euc_jp"),
        ("café", "cp1252"),
        ("x", "utf-32"),
        ("x", "utf-32-le"),
        ("x", "utf-32-be"),
    ],
)
def test_another_encoding_is_refused_and_left_alone(lint, remark, encoding):
    content = workflow(f"0 2 * * * # {remark}").encode(encoding)
    assert lint.only(content, status=1)["message"] == "the file is not UTF-8"
    assert lint.apply_fixes(content) == content


@pytest.mark.parametrize("bom", ["", "\ufeff"], ids=["no BOM", "BOM"])
@pytest.mark.parametrize(
    ("encoding", "bad_bytes"), [("utf-8", b"\xe9"), ("utf-16-le", b"\x00\xdc"), ("utf-16-be", b"\xdc\x00")]
)
def test_the_first_bad_byte_is_reported_and_not_a_genuine_replacement_character(
    lint, bom, encoding, bad_bytes
):
    valid = (bom + "# \ufffd 🌙\n# caf").encode(encoding)
    rest = ("\n" + workflow("'0 2 * * *'")).encode(encoding)
    assert lint(valid + rest, status=0) == []
    finding = lint.only(valid + bad_bytes + rest + bad_bytes, status=1)
    assert (finding["message"], finding["line"], finding["column"]) == ("the file is not UTF-8", 2, 6)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-32"])
def test_another_encoding_gives_no_finding_without_an_annotation(lint, encoding):
    assert lint("name: Données\non: push\n".encode(encoding), "--strict", status=0) == []


def test_a_path_is_a_file_a_folder_or_a_repository(cronium, repo, monkeypatch):
    path = repo.write(workflow("0 2 * * *"), "my 夜間 job.yaml")
    repo.write(workflow("0 2 * * *"), "notes.txt")
    repo.write(workflow("0 2 * * *"), "archive/old.yml")
    for given in ([path], [path.parent], [path.parents[1]], [repo.path], [path, repo.path]):
        assert [one["path"] for one in cronium.json("lint", *given, status=1)["findings"]] == [str(path)]
    monkeypatch.chdir(repo.path / ".github")
    assert cronium.json("lint")["findings"][0]["path"] == "../.github/workflows/my 夜間 job.yaml"


@pytest.mark.parametrize(
    ("paths", "cause"), [(["gone.yml"], "does not exist"), ([], "not in a git repository")]
)
def test_nothing_to_lint_is_status_2(cronium, paths, cause):
    assert cause in cronium("lint", *paths, status=2).stderr


HEAD = workflow("'0 2 * * *'", jobs="")


def bomb(form):
    levels = (f"l{n}: &l{n} {form.format(', '.join([f'*l{n - 1}'] * 9))}\n" for n in range(1, 10))
    return HEAD + "l0: &l0 {if: \"github.event_name == 'schedule'\"}\n" + "".join(levels)


AWKWARD = {
    "alias bomb": (bomb("[{}]"), ["schedule-event-check"]),
    "merge bomb": (bomb("{{<<: [{}]}}"), ["schedule-event-check"]),
    "alias to itself": (HEAD + "a: &a [*a]\n", ["yaml-syntax"]),
    "64 levels": (HEAD + "a: " + "[" * 63 + "]" * 63, []),
    "65 levels": (HEAD + "a: " + "[" * 64 + "]" * 64, ["limit-exceeded"]),
    "30,000 levels": (HEAD + "a:\n" + "- " * 30_000, ["limit-exceeded"]),
    "100,000 brackets": (HEAD + "a: " + "[" * 100_000, ["limit-exceeded"]),
    "a million values": (HEAD + "a: [" + "b," * 1_000_000 + "]", ["limit-exceeded"]),
    "over 2 MiB": (HEAD + "#" * 2**21, ["limit-exceeded"]),
    "a million blank lines": (
        HEAD.replace("  workflow", "\n" * 1_000_000 + "  workflow"),
        ["oversized-workflow"],
    ),
    "a line of markers": (HEAD + "# cronium: '0 2 * * *' " * 80_000, ["limit-exceeded"]),
    "a line of words": (workflow("'0 2 * * *' " + "word " * 300_000), ["annotation-syntax"]),
    "a line of blanks": (workflow("0" + " " * 1_000_000 + "x"), ["annotation-syntax"]),
    "100 annotations": (workflow(*(f"'{n % 60} {n // 60} * * *'" for n in range(100))), []),
    "101 annotations": (workflow(*["'0 2 * * *'"] * 101), ["limit-exceeded"]),
    "a long schedule": (workflow(f"'{'1,' * 130}2 * * * *'"), ["limit-exceeded"]),
    "a large broken file": (HEAD + "a:\n" + f"- {'word ' * 6}\n" * 50_000 + "\tb", ["yaml-syntax"]),
    "duplicate key": (HEAD + "on: push\n", ["yaml-syntax"]),
    "second document": (HEAD + "---\na: 1\n", ["yaml-syntax"]),
    "undefined alias": (HEAD + "a: *b\n", ["yaml-syntax"]),
    "tab as indentation": (HEAD + "a:\n\tb: 1\n", ["yaml-syntax"]),
    "colon in a flow scalar": (HEAD + "a: { image: node:20 }\nb: [c:d]\n", []),
    "U+2028 in a comment": (HEAD + "# a\u2028b: [\n", []),
    "NUL": (HEAD + "a: \0\n", ["yaml-syntax"]),
    "escape": (HEAD + "a: \x1b[2J\n", ["yaml-syntax"]),
    "unknown version": ("%YAML 1.3\n---\n" + HEAD, ["yaml-syntax"]),
    "impossible escape": (HEAD + 'a: "\\UFFFFFFFF"\n', ["yaml-syntax"]),
    "impossible date and number": (HEAD + f"a: 2026-13-45\nb: {'9' * 5000}\n", []),
    "unquoted cron": (HEAD + "  schedule:\n    - cron: */5 * * * *\n", ["yaml-syntax"]),
    "only a comment": ("# cronium: '0 2 * * *'", ["missing-dispatch-trigger"]),
    "a list": ("# cronium: '0 2 * * *'\n- a\n", ["missing-dispatch-trigger"]),
    "odd inputs": (HEAD + "    inputs: {a: [1], b: , [c]: {options: 1}}\n", ["invalid-dispatch-trigger"] * 3),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input_never_crashes(lint, case):
    content, rules = AWKWARD[case]
    assert lint.rules(content) == rules


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (AWKWARD["unquoted cron"][0], "quote a value that starts with *"),
        (f"```yaml\n{HEAD}```\n", "Markdown fence"),
        (HEAD.replace("name: ", "name:\xa0"), "U+00A0"),
        (HEAD.replace("  #", "\u3000#"), "U+3000"),
    ],
)
def test_common_causes_of_broken_yaml_are_named(lint, content, advice):
    finding = lint.only(content)
    assert advice in finding["message"] + finding["help"]


@pytest.mark.parametrize("content", [b"", b"on: [", b"\xff\xfe\x00", b"[" * 100_000, b"#" * 2**22], ids=len)
def test_a_file_without_annotations_gives_no_finding_whatever_is_wrong_with_it(lint, content):
    assert lint(content, "--strict", status=0) == []


def test_a_file_without_annotations_loads_no_parser_and_no_server_code(repo):
    repo.commit("on: push\n")
    command = [sys.executable, "-X", "importtime", "-m", "cronium_lint", "lint", repo.path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "cronium_lint.lint.engine" in imports
    for heavy in (
        "ruamel.yaml",
        "holidays",
        "cronsim",
        "jsonschema",
        "urllib3",
        "sqlalchemy",
        "cronium_lint.lint.rules.reschedule",
        "cronium_lint.server",
    ):
        assert f" {heavy}\n" not in imports
