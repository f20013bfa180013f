SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.cronium_duty (
    holder text NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.cronium_issues (
    repository integer NOT NULL,
    workflow text NOT NULL,
    number bigint NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.cronium_marks (
    key text NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.cronium_outbox (
    id bigint NOT NULL,
    channel text,
    repository integer,
    workflow text,
    alert text NOT NULL,
    created_at bigint NOT NULL,
    retry_at bigint NOT NULL,
    tries integer NOT NULL
);
CREATE SEQUENCE public.cronium_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.cronium_outbox_id_seq OWNED BY public.cronium_outbox.id;
CREATE TABLE public.cronium_pauses (
    id bigint NOT NULL,
    pattern text NOT NULL,
    reason text NOT NULL,
    who text NOT NULL,
    starts_at bigint NOT NULL,
    ends_at bigint NOT NULL,
    pinned text NOT NULL,
    resumed text NOT NULL
);
CREATE SEQUENCE public.cronium_pauses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.cronium_pauses_id_seq OWNED BY public.cronium_pauses.id;
CREATE TABLE public.cronium_repositories (
    key integer NOT NULL,
    name text NOT NULL,
    github_id bigint,
    default_branch text,
    registered_at bigint NOT NULL,
    listings text NOT NULL,
    added_at text NOT NULL
);
CREATE TABLE public.cronium_sends (
    scope text NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.cronium_slots (
    id bigint NOT NULL,
    repository integer,
    workflow text,
    due bigint NOT NULL,
    kind text NOT NULL,
    variant integer NOT NULL,
    request bigint NOT NULL,
    entry text NOT NULL,
    send_at bigint NOT NULL,
    changed_at bigint NOT NULL,
    state text NOT NULL,
    reason text,
    detail text NOT NULL,
    is_open boolean NOT NULL,
    expires_at bigint NOT NULL,
    superseded_at bigint NOT NULL,
    retry_at bigint,
    attempts integer NOT NULL,
    unanswered integer NOT NULL,
    attempted_at bigint,
    ref text,
    dispatch_id text,
    last_executed text,
    run_id bigint,
    run_url text,
    is_followed boolean NOT NULL,
    run_status text,
    conclusion text,
    started_at bigint,
    verdict text
);
CREATE SEQUENCE public.cronium_slots_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.cronium_slots_id_seq OWNED BY public.cronium_slots.id;
CREATE TABLE public.cronium_tallies (
    key text NOT NULL,
    value bigint NOT NULL
);
CREATE TABLE public.cronium_troubles (
    key text NOT NULL,
    title text NOT NULL,
    detail text NOT NULL,
    since bigint NOT NULL,
    alerted boolean NOT NULL
);
CREATE TABLE public.cronium_version (
    number integer NOT NULL
);
CREATE TABLE public.cronium_watches (
    repository integer NOT NULL,
    workflow text NOT NULL,
    is_settled boolean NOT NULL,
    memory text NOT NULL
);
ALTER TABLE ONLY public.cronium_outbox ALTER COLUMN id SET DEFAULT nextval('public.cronium_outbox_id_seq'::regclass);
ALTER TABLE ONLY public.cronium_pauses ALTER COLUMN id SET DEFAULT nextval('public.cronium_pauses_id_seq'::regclass);
ALTER TABLE ONLY public.cronium_slots ALTER COLUMN id SET DEFAULT nextval('public.cronium_slots_id_seq'::regclass);
INSERT INTO public.cronium_duty VALUES ('', 0);
INSERT INTO public.cronium_issues VALUES (3, 'nightly.yml', 1, 1803867000000000);
INSERT INTO public.cronium_marks VALUES ('started', 1803859200000000);
INSERT INTO public.cronium_marks VALUES ('heartbeat/watchdog', 1803867000000000);
INSERT INTO public.cronium_marks VALUES ('workflow-states/1', 1803867000000000);
INSERT INTO public.cronium_marks VALUES ('workflow-states/2', 1803867000000000);
INSERT INTO public.cronium_marks VALUES ('workflow-states/3', 1803867000000000);
INSERT INTO public.cronium_marks VALUES ('planned', 1803868200000000);
INSERT INTO public.cronium_outbox VALUES (2, 'data', NULL, NULL, '{"tone": "failure", "title": "acme/app/nightly.yml failed", "facts": [["Slot", "Mon 2027-03-01 02:00 UTC"], ["Problem", "the run ended in failure"], ["Likely cause", "auth (a credential was refused)"], ["Action", "no repair, because the job is not marked idempotent"], ["Next", "cronium why acme/app/nightly.yml --at 2027-03-01T02:00:00Z"]], "link": "http://127.0.0.1:44323/acme/app/actions/runs/1004"}', 1803867000000000, 1803868210000000, 2);
INSERT INTO public.cronium_pauses VALUES (1, 'acme/ops', 'release freeze', 'ops', 1803859200000000, 1803902400000000, '[[2, ""]]', '[[2, "thawed.yml", "2027-03-01T00:30:00+00:00"]]');
INSERT INTO public.cronium_repositories VALUES (1, 'acme/broken', NULL, NULL, 1803859200000000, '{"acme/broken": "{\"workflows\":{}}"}', '{}');
INSERT INTO public.cronium_repositories VALUES (2, 'acme/ops', 1002, 'main', 1803859200000000, '{"acme/ops": "{\"workflows\":{\"frozen.yml\":[{\"schedule\":\"0 * * * *\",\"line\":3,\"options\":{}}],\"thawed.yml\":[{\"schedule\":\"0 4 * * *\",\"line\":3,\"options\":{}}]}}"}', '{}');
INSERT INTO public.cronium_repositories VALUES (3, 'acme/app', 1001, 'main', 1803859200000000, '{"acme/app": "{\"workflows\":{\"doubtful.yml\":[{\"schedule\":\"30 2 * * *\",\"line\":3,\"options\":{\"deadline\":\"1h\",\"idempotent\":true}}],\"export.yml\":[{\"schedule\":\"0 1 * * *\",\"line\":3,\"options\":{\"input.day\":\"${session_date}\"}}],\"nightly.yml\":[{\"schedule\":\"0 2 * * *\",\"line\":3,\"options\":{\"notify\":\"data\"}}]}}"}', '{}');
INSERT INTO public.cronium_sends VALUES ('token', 1803868200000000);
INSERT INTO public.cronium_slots VALUES (1, 2, 'frozen.yml', 1803862800000000, 'scheduled', 0, 0, '{"schedule":"0 * * * *","line":3,"options":{}}', 1803862800000000, 1803862800000000, 'skipped', 'paused', 'paused by ops (''acme/ops'') until Mon 2027-03-01 12:00 UTC: release freeze', false, 1803863100000000, 1803866400000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO public.cronium_slots VALUES (3, 2, 'frozen.yml', 1803866400000000, 'scheduled', 0, 0, '{"schedule":"0 * * * *","line":3,"options":{}}', 1803866400000000, 1803866400000000, 'skipped', 'paused', 'paused by ops (''acme/ops'') until Mon 2027-03-01 12:00 UTC: release freeze', false, 1803866700000000, 1803870000000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO public.cronium_slots VALUES (2, 3, 'export.yml', 1803862800000000, 'scheduled', 0, 0, '{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}', 1803862800000000, 1803862800000000, 'sent', NULL, '', false, 1803863100000000, 1803949200000000, NULL, 1, 0, 1803862800000000, 'main', 'cronium-24ad11f4cdf02f67', NULL, 1003, 'http://127.0.0.1:44323/acme/app/actions/runs/1003', false, 'completed', 'success', 1803862800000000, 'ok');
INSERT INTO public.cronium_slots VALUES (4, 3, 'nightly.yml', 1803866400000000, 'scheduled', 0, 0, '{"schedule":"0 2 * * *","line":3,"options":{"notify":"data"}}', 1803866400000000, 1803866400000000, 'sent', NULL, '', false, 1803866700000000, 1803952800000000, NULL, 1, 0, 1803866400000000, 'main', 'cronium-f57fd1abd35f5a8d', NULL, 1004, 'http://127.0.0.1:44323/acme/app/actions/runs/1004', false, 'completed', 'failure', 1803866400000000, 'failed');
INSERT INTO public.cronium_slots VALUES (5, 3, 'doubtful.yml', 1803868200000000, 'scheduled', 0, 0, '{"schedule":"30 2 * * *","line":3,"options":{"deadline":"1h","idempotent":true}}', 1803868200000000, 1803868200000000, 'unknown', 'no-answer', 'GitHub answered 502: Server Error', true, 1803871800000000, 1803954600000000, 1803868202000000, 1, 1, 1803868200000000, 'main', 'cronium-6a4fa0334b4b4619', NULL, NULL, NULL, true, NULL, NULL, NULL, NULL);
INSERT INTO public.cronium_slots VALUES (6, 3, 'export.yml', 1803603600000000, 'backfill', 0, 1803868200000000, '{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}', 1803868200000000, 1803868200000000, 'queued', NULL, 'asked for by ops', true, 221845392000000000, 221845392000000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, NULL);
INSERT INTO public.cronium_slots VALUES (7, 3, 'export.yml', 1803690000000000, 'backfill', 0, 1803868200000000, '{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}', 1803868200000000, 1803868200000000, 'queued', NULL, 'asked for by ops', true, 221845392000000000, 221845392000000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, NULL);
INSERT INTO public.cronium_slots VALUES (8, 3, 'export.yml', 1803776400000000, 'backfill', 0, 1803868200000000, '{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}', 1803868200000000, 1803868200000000, 'queued', NULL, 'asked for by ops', true, 221845392000000000, 221845392000000000, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, NULL);
INSERT INTO public.cronium_tallies VALUES ('slots/skipped/paused', 2);
INSERT INTO public.cronium_tallies VALUES ('sent/0.05', 2);
INSERT INTO public.cronium_tallies VALUES ('sent/milliseconds', 0);
INSERT INTO public.cronium_tallies VALUES ('slots/sent/', 2);
INSERT INTO public.cronium_tallies VALUES ('started/0.05', 2);
INSERT INTO public.cronium_tallies VALUES ('started/milliseconds', 0);
INSERT INTO public.cronium_troubles VALUES ('entry/acme/broken', 'The registry''s entry for acme/broken can''t be used, and keeps its last good form', 'a.yml: hour ''25'' is out of range; use 0 to 23', 1803859200000000, true);
INSERT INTO public.cronium_version VALUES (1);
INSERT INTO public.cronium_watches VALUES (2, 'frozen.yml', true, '{"health": "paused", "detail": "paused by ops (''acme/ops'') until Mon 2027-03-01 12:00 UTC: release freeze", "cause": null, "slot_id": 0, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO public.cronium_watches VALUES (2, 'thawed.yml', true, '{"health": "waiting", "detail": "no slot has been due yet", "cause": null, "slot_id": 0, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO public.cronium_watches VALUES (3, 'doubtful.yml', true, '{"health": "waiting", "detail": "no slot has been due yet", "cause": null, "slot_id": 0, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO public.cronium_watches VALUES (3, 'export.yml', true, '{"health": "ok", "detail": "the run succeeded", "cause": null, "slot_id": 2, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO public.cronium_watches VALUES (3, 'nightly.yml', false, '{"health": "failed", "detail": "the run ended in failure", "cause": "auth", "slot_id": 4, "disabled": false, "problem": "failed", "problem_due": "2027-03-01T02:00:00+00:00", "bad_days": 1, "last_bad_day": "2027-03-01", "escalated": false, "told": "failed", "has_issue": true, "alerted_at": "2027-03-01T02:10:00+00:00", "recovered_at": null, "repaired_on": null}');
SELECT pg_catalog.setval('public.cronium_outbox_id_seq', 3, true);
SELECT pg_catalog.setval('public.cronium_pauses_id_seq', 1, true);
SELECT pg_catalog.setval('public.cronium_slots_id_seq', 8, true);
ALTER TABLE ONLY public.cronium_duty
    ADD CONSTRAINT cronium_duty_pkey PRIMARY KEY (holder);
ALTER TABLE ONLY public.cronium_issues
    ADD CONSTRAINT cronium_issues_pkey PRIMARY KEY (repository, workflow);
ALTER TABLE ONLY public.cronium_marks
    ADD CONSTRAINT cronium_marks_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.cronium_outbox
    ADD CONSTRAINT cronium_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cronium_pauses
    ADD CONSTRAINT cronium_pauses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cronium_repositories
    ADD CONSTRAINT cronium_repositories_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.cronium_slots
    ADD CONSTRAINT cronium_slots_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cronium_tallies
    ADD CONSTRAINT cronium_tallies_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.cronium_troubles
    ADD CONSTRAINT cronium_troubles_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.cronium_watches
    ADD CONSTRAINT cronium_watches_pkey PRIMARY KEY (repository, workflow);
CREATE INDEX cronium_slots_changed ON public.cronium_slots USING btree (changed_at);
CREATE INDEX cronium_slots_followed ON public.cronium_slots USING btree (repository) WHERE (is_followed = true);
CREATE UNIQUE INDEX cronium_slots_once ON public.cronium_slots USING btree (repository, workflow, due, kind, variant, request);
CREATE INDEX cronium_slots_open ON public.cronium_slots USING btree (repository) WHERE (is_open = true);
CREATE INDEX cronium_slots_refused ON public.cronium_slots USING btree (repository) WHERE (state = 'refused'::text);
