import html
import io
import json
import logging
import re
import sys
import traceback
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cronium_lint.base.errors import CroniumError
from cronium_lint.server.alerts import markup
from cronium_lint.server.alerts.channels import open_channels
from cronium_lint.server.alerts.message import compose
from cronium_lint.server.model.alert import Alert
from tests.alerts.fake_smtp import loopback_smtp
from tests.support.http import loopback_server

SECRET = "s3cretT0kenOfTheHook"
URLS = {
    "slack": f"https://hooks.slack.com/services/T000/B000/{SECRET}",
    "slack-blocks": f"slack://T000/B000/{SECRET}?blocks=yes",
    "discord": f"https://discord.com/api/webhooks/1234567890/{SECRET}",
    "discord-thread": f"discord://1234567890/{SECRET}?thread=99",
    "teams": "https://prod-01.westus.logic.azure.com:443/workflows/0a1b2c/triggers/manual/paths/invoke"
    f"?api-version=2016-06-01&sig={SECRET}",
}
JOB = "acme/app/nightly_build.yml"
LINK = "https://github.com/acme/my_app_/actions/runs/1?a=1&b=2"
ORDINARY = Alert("failure", f"{JOB} failed", (("Job", JOB), ("Slot", "Mon 2027-03-01 02:00:30 UTC")), LINK)
MENTIONS = "@everyone @here <@123> <@&45> <!channel> &lt;!here&gt; <at>x</at> @org/team #general"
MARKUP = r"[click](https://evil.example) www.evil.example <b>x</b> :smile: {{DATE(x)}} \n"
EMPHASIS = "0 2 * * * **bold** _slant_ ~~gone~~ ||hid|| `code`"
HOSTILE = Alert(
    "warning",
    f"{MENTIONS} {MARKUP}",
    (("Name", MENTIONS), (MENTIONS, MARKUP), ("Cron", EMPHASIS), ("Lines", "# big\n> quote\n- item\n1. one")),
    LINK,
)
each_chat = pytest.mark.parametrize("chat", URLS)


class Wire(list):
    """Stands in for the network, below everything that Apprise and requests do."""

    status, headers, timeout, url = 200, (), None, None

    def answer(self, request, timeout, **_):
        self.append(json.loads(request.body))
        self.timeout = timeout
        self.url = request.url
        response = requests.Response()
        response.status_code, response.raw = self.status, io.BytesIO(b"ok")
        response.request, response.url = request, request.url
        response.headers.update(self.headers)
        return response


@pytest.fixture
def wire(monkeypatch):
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", (wire := Wire()).answer)
    return wire


def address(chat, options):
    return ("&" if "?" in URLS[chat] else "?").join(filter(None, (URLS[chat], options)))


def send(url, alert):
    open_channels({"ops": url})["ops"].send(alert)


def shown(payload):
    """All the text that a payload displays."""
    if isinstance(payload, dict):
        payload = [
            one for key, one in payload.items() if key in ("text", "title", "content") or type(one) is not str
        ]
    if isinstance(payload, list):
        return "\n".join(filter(None, map(shown, payload)))
    return payload if isinstance(payload, str) else ""


@each_chat
def test_an_ordinary_alert_arrives_unchanged_with_its_link(wire, chat):
    send(URLS[chat], ORDINARY)
    [text] = map(shown, wire)
    assert f"{JOB} failed" in text
    assert f": {JOB}\n" in text
    assert "Mon 2027-03-01 02:00:30 UTC" in text
    links = {"slack": f"<{html.escape(LINK)}>", "discord": f"<{LINK}>", "teams": f"[Details]({LINK})"}
    assert links[chat.partition("-")[0]] in text
    assert wire.timeout == (5, 10)


@each_chat
@pytest.mark.parametrize(
    "options", ["", "format=markdown&emojis=yes", "format=text", "format=html&overflow=split"]
)
def test_mentions_and_markup_arrive_as_text(wire, chat, options):
    send(address(chat, options), HOSTILE)
    [payload] = wire
    text = shown(payload).replace(html.escape(LINK), "").replace(f"[Details]({LINK})", "").replace(LINK, "")
    assert not re.search(r"[@<][\w!&/@]|#general|://|evil\.example|:smile:", text)
    assert "mention" not in json.dumps(payload)
    if "slack" not in chat:
        assert not re.search(r"\]\(|\{\{|&lt;|^[#>\-1]", text, re.MULTILINE)
    readable = text.replace("\u200b", "")
    readable = html.unescape(readable) if "slack" in chat else readable.replace("\\", "")
    assert f": {MENTIONS}" in readable
    assert ":smile:" in readable


@pytest.mark.parametrize(
    ("chat", "expected"),
    [("slack", "`*/5 2 * * *`"), ("discord", r"\*/5 2 \* \* \*"), ("teams", "∗/5 2 ∗ ∗ ∗")],
)
def test_cron_keeps_its_asterisks(wire, chat, expected):
    send(URLS[chat], Alert("failure", "Late", (("Schedule", "*/5 2 * * *"),)))
    assert shown(wire).count(f": {expected}") == 1


SIGNS = st.lists(st.sampled_from([*"*_~`\\[]()<>!#-+=|&;:@. \n1a", "amp", "http://a.io", "```"])).map("".join)


@pytest.mark.parametrize("dialect", [markup.DISCORD, markup.TEAMS])
@given(text=SIGNS)
def test_a_markdown_parser_finds_no_markup_in_any_text(dialect, text):
    _, body = compose(Alert("failure", "Title", (("", text), ("Label", text))), dialect, page=None)
    rendered = MarkdownIt("commonmark").enable(["strikethrough", "table"]).render(body)
    assert [tag for tag in re.findall(r"<(\w+)", rendered) if tag != "p"] == ["strong", "strong"]


@given(text=SIGNS)
def test_slack_finds_markup_only_inside_code(text):
    _, body = compose(Alert("failure", "Title", (("", text),)), markup.SLACK, page=None)
    for line in body.splitlines():
        assert re.fullmatch(r"`[^`<>]+`|(?!&gt;)(?:[^*~`<>_]|(?<=[a-z1])_(?=[a-z1]))+", line, re.IGNORECASE)


@pytest.mark.parametrize("link", ["https://a.example/x)>|<!channel> @everyone", "javascript:alert(1)"])
@each_chat
def test_a_link_cant_smuggle_anything(wire, chat, link):
    send(URLS[chat], Alert("failure", "Late", link=link))
    assert not re.search(r"<!channel>|@everyone|x\)|javascript", shown(wire))


@each_chat
def test_twenty_jobs_are_one_message_that_names_them_all(wire, chat):
    jobs = [f"acme/service-{number}/nightly_build.yml" for number in range(20)]
    send(
        URLS[chat], Alert("failure", "An outage", tuple((job, "did not run: deadline") for job in jobs), LINK)
    )
    [text] = map(shown, wire)
    assert all(job in text for job in jobs)


@each_chat
@pytest.mark.parametrize("filler", ["word ", "*", "<&@", "😀"])
def test_a_huge_alert_is_cut_to_the_limit_and_keeps_its_link(wire, chat, filler):
    send(
        address(chat, "overflow=split"), Alert("failure", filler * 500, (("Job", filler * 500),) * 200, LINK)
    )
    [payload] = wire
    if chat == "teams":
        assert len(json.dumps(payload)) < 28_000
    elif chat == "slack-blocks":
        header, section, *_ = payload["attachments"][0]["blocks"]
        assert len(shown(header)) <= 150
        assert len(shown(section)) <= 3000
    else:
        assert len(shown(payload).encode("utf-16-le")) // 2 <= (8000 if chat == "slack" else 2000)
    assert re.search(r"… and \d+ more lines\s+\S*/actions/runs/1", shown(payload))


@pytest.mark.parametrize(
    "url",
    [
        address("discord", "thread_id=99"),
        address("discord", "wait=true&thread_id=99"),
        address("discord", "thread=99"),
        address("discord", "thread=99&thread_id=99"),
        f"https://discordapp.com/api/webhooks/1234567890/{SECRET}/?thread_id=99",
        f"discord://1234567890/{SECRET}?thread_id=99",
    ],
)
def test_an_alert_goes_to_the_discord_thread_that_the_url_names(wire, world, github, url):
    env = {"CRONIUM_CHANNELS": json.dumps({"default": url})}
    world.start("'0 2 * * *'")
    github.fail("POST", "dispatches", 422)
    world.dispatch("02:00", env=env)
    world.watch("02:01", env=env)
    assert wire.url == f"{URLS['discord']}?thread_id=99"


@pytest.mark.parametrize("options", ["thread_id=", f"thread_id={SECRET}", "thread=98&thread_id=99"])
def test_a_discord_thread_that_is_unclear_is_refused(wire, caplog, options):
    assert SECRET not in failure(address("discord", options), caplog, "thread_id")
    assert wire == []


def test_a_govslack_url_keeps_its_options_and_its_host(wire):
    url = f"https://hooks.slack-gov.com/services/T000/B000/{SECRET}"
    send(f"{url}?rto=3", ORDINARY)
    assert (wire.url, wire.timeout) == (url, (5, 3))


def test_a_teams_url_keeps_the_parameters_that_microsoft_gives_it(wire):
    url = address("teams", "sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0")
    send(url, ORDINARY)
    assert parse_qs(urlsplit(wire.url).query) == parse_qs(urlsplit(url).query)


def test_a_mention_in_the_channels_own_url_still_works(wire):
    send(address("discord", "ping=@here"), ORDINARY)
    assert wire[0]["content"].endswith("@here")


@pytest.mark.parametrize("url", ["mmost://127.0.0.1:9/token", f"slack://T000/A000/1/{SECRET}?mode=workflow"])
def test_other_services_get_no_mention_either(wire, url):
    send(url, HOSTILE)
    [text] = map(shown, wire)
    assert "everyone" in text
    assert not re.search(r"@\w|<[!@]|https://evil", text)


def test_a_json_webhook_gets_the_text_as_it_is():
    bodies = []
    with loopback_server(lambda *request: bodies.append(json.loads(request[3])) or (200, {}, b"")) as url:
        send(url.replace("http", "json") + "/hook?format=html&emojis=yes", HOSTILE)
    [body] = bodies
    assert (body["type"], body["title"]) == ("warning", HOSTILE.title)
    assert f"\nCron: {EMPHASIS}\n" in body["message"]
    assert body["message"].endswith(f"\n{LINK}")


@pytest.mark.parametrize("options", ["", "&format=html"])
def test_mail_is_plain_text(options):
    alert = Alert("failure", f"{JOB} failed\r\nBcc: someone", HOSTILE.facts, LINK)
    with loopback_smtp() as (port, inbox):
        send(f"mailto://127.0.0.1:{port}?from=cronium@example.com&to=ops@example.com{options}", alert)
    [mail] = inbox
    assert (mail["subject"], mail["bcc"]) == (f"{JOB} failed Bcc: someone", None)
    assert mail.get_content_type() == "text/plain"
    assert EMPHASIS in mail.get_content()
    assert re.findall(r"https://\S+", mail.get_content()) == [LINK]


def test_no_redirect_is_followed_whatever_the_url_says():
    seen = []
    with (
        loopback_server(lambda *request: seen.append(request) or (200, {}, b"")) as other,
        loopback_server(lambda _, path, *rest: (307, {"location": other + path}, b"")) as url,
        pytest.raises(CroniumError, match="307; redirects are not followed"),
    ):
        send(f"{url.replace('http', 'json')}/{SECRET}?redirect=yes", ORDINARY)
    assert seen == []


def failure(url, caplog, cause):
    """Everything that is said about a failed send."""
    for logger in (None, "apprise", "requests", "urllib3"):
        caplog.set_level(1, logger)
    with pytest.raises(CroniumError, match=f"channel 'ops'.*{cause}") as caught:
        send(url, ORDINARY)
    return "".join(traceback.format_exception(caught.value)) + caplog.text


@each_chat
@pytest.mark.parametrize("status", [302, 404, 429, 500])
def test_a_refusal_gives_its_status_and_never_the_url(wire, caplog, chat, status):
    wire.status, wire.headers = status, {"retry-after": "86400", "location": "http://127.0.0.1:9/"}
    assert SECRET not in failure(URLS[chat], caplog, f"answered {status}")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"json://127.0.0.1:9/{SECRET}", "the connection failed"),
        (f"mailto://me:{SECRET}@127.0.0.1:9?from=a@example.com", "the connection failed"),
        (f"nonsense://{SECRET}", "jsons://"),
        (f"https://127.0.0.1:9/{SECRET}", "jsons://"),
        (f"slack://{SECRET}", "jsons://"),
        (SECRET, "jsons://"),
    ],
)
def test_an_unreachable_or_unusable_url_is_never_quoted(caplog, url, cause):
    assert SECRET not in failure(url, caplog, cause)


def test_a_delivery_logs_nothing(caplog):
    caplog.set_level(logging.DEBUG)
    with loopback_server(lambda *_: (200, {}, b"")) as url:
        send(f"{url.replace('http', 'json')}/{SECRET}", ORDINARY)
    assert caplog.text == ""


def test_apprise_is_needed_only_when_there_are_channels(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert open_channels({}) == {}
    with pytest.raises(CroniumError, match="'server' extra"):
        open_channels({"ops": URLS["slack"]})
