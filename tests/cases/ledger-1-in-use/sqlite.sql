BEGIN TRANSACTION;
CREATE TABLE cronium_duty (
	holder TEXT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (holder)
);
INSERT INTO "cronium_duty" VALUES('',0);
CREATE TABLE cronium_issues (
	repository INTEGER NOT NULL, 
	workflow TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (repository, workflow)
);
INSERT INTO "cronium_issues" VALUES(3,'nightly.yml',1,1803867000000000);
CREATE TABLE cronium_marks (
	"key" TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "cronium_marks" VALUES('started',1803859200000000);
INSERT INTO "cronium_marks" VALUES('planned',1803868200000000);
INSERT INTO "cronium_marks" VALUES('heartbeat/watchdog',1803867000000000);
INSERT INTO "cronium_marks" VALUES('workflow-states/1',1803867000000000);
INSERT INTO "cronium_marks" VALUES('workflow-states/2',1803867000000000);
INSERT INTO "cronium_marks" VALUES('workflow-states/3',1803867000000000);
CREATE TABLE cronium_outbox (
	id INTEGER NOT NULL, 
	channel TEXT, 
	repository INTEGER, 
	workflow TEXT, 
	alert TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	retry_at BIGINT NOT NULL, 
	tries INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "cronium_outbox" VALUES(1,'data',NULL,NULL,'{"tone": "failure", "title": "acme/app/nightly.yml failed", "facts": [["Slot", "Mon 2027-03-01 02:00 UTC"], ["Problem", "the run ended in failure"], ["Likely cause", "auth (a credential was refused)"], ["Action", "no repair, because the job is not marked idempotent"], ["Next", "cronium why acme/app/nightly.yml --at 2027-03-01T02:00:00Z"]], "link": "http://127.0.0.1:33877/acme/app/actions/runs/1004"}',1803867000000000,1803868210000000,2);
CREATE TABLE cronium_pauses (
	id INTEGER NOT NULL, 
	pattern TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	who TEXT NOT NULL, 
	starts_at BIGINT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	pinned TEXT NOT NULL, 
	resumed TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "cronium_pauses" VALUES(1,'acme/ops','release freeze','ops',1803859200000000,1803902400000000,'[[2, ""]]','[[2, "thawed.yml", "2027-03-01T00:30:00+00:00"]]');
CREATE TABLE cronium_repositories (
	"key" INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	github_id BIGINT, 
	default_branch TEXT, 
	registered_at BIGINT NOT NULL, 
	listings TEXT NOT NULL, 
	added_at TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "cronium_repositories" VALUES(1,'acme/broken',NULL,NULL,1803859200000000,'{"acme/broken": "{\"workflows\":{}}"}','{}');
INSERT INTO "cronium_repositories" VALUES(2,'acme/ops',1002,'main',1803859200000000,'{"acme/ops": "{\"workflows\":{\"frozen.yml\":[{\"schedule\":\"0 * * * *\",\"line\":3,\"options\":{}}],\"thawed.yml\":[{\"schedule\":\"0 4 * * *\",\"line\":3,\"options\":{}}]}}"}','{}');
INSERT INTO "cronium_repositories" VALUES(3,'acme/app',1001,'main',1803859200000000,'{"acme/app": "{\"workflows\":{\"doubtful.yml\":[{\"schedule\":\"30 2 * * *\",\"line\":3,\"options\":{\"deadline\":\"1h\",\"idempotent\":true}}],\"export.yml\":[{\"schedule\":\"0 1 * * *\",\"line\":3,\"options\":{\"input.day\":\"${session_date}\"}}],\"nightly.yml\":[{\"schedule\":\"0 2 * * *\",\"line\":3,\"options\":{\"notify\":\"data\"}}]}}"}','{}');
CREATE TABLE cronium_sends (
	scope TEXT NOT NULL, 
	at BIGINT NOT NULL
);
INSERT INTO "cronium_sends" VALUES('token',1803868200000000);
CREATE TABLE cronium_slots (
	id INTEGER NOT NULL, 
	repository INTEGER, 
	workflow TEXT, 
	due BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	variant INTEGER NOT NULL, 
	request BIGINT NOT NULL, 
	entry TEXT NOT NULL, 
	send_at BIGINT NOT NULL, 
	changed_at BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT, 
	detail TEXT NOT NULL, 
	is_open BOOLEAN NOT NULL, 
	expires_at BIGINT NOT NULL, 
	superseded_at BIGINT NOT NULL, 
	retry_at BIGINT, 
	attempts INTEGER NOT NULL, 
	unanswered INTEGER NOT NULL, 
	attempted_at BIGINT, 
	ref TEXT, 
	dispatch_id TEXT, 
	last_executed TEXT, 
	run_id BIGINT, 
	run_url TEXT, 
	is_followed BOOLEAN NOT NULL, 
	run_status TEXT, 
	conclusion TEXT, 
	started_at BIGINT, 
	verdict TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "cronium_slots" VALUES(1,2,'frozen.yml',1803862800000000,'scheduled',0,0,'{"schedule":"0 * * * *","line":3,"options":{}}',1803862800000000,1803862800000000,'skipped','paused','paused by ops (''acme/ops'') until Mon 2027-03-01 12:00 UTC: release freeze',0,1803863100000000,1803866400000000,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "cronium_slots" VALUES(2,3,'export.yml',1803862800000000,'scheduled',0,0,'{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}',1803862800000000,1803862800000000,'sent',NULL,'',0,1803863100000000,1803949200000000,NULL,1,0,1803862800000000,'main','cronium-24ad11f4cdf02f67',NULL,1003,'http://127.0.0.1:33877/acme/app/actions/runs/1003',0,'completed','success',1803862800000000,'ok');
INSERT INTO "cronium_slots" VALUES(3,2,'frozen.yml',1803866400000000,'scheduled',0,0,'{"schedule":"0 * * * *","line":3,"options":{}}',1803866400000000,1803866400000000,'skipped','paused','paused by ops (''acme/ops'') until Mon 2027-03-01 12:00 UTC: release freeze',0,1803866700000000,1803870000000000,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "cronium_slots" VALUES(4,3,'nightly.yml',1803866400000000,'scheduled',0,0,'{"schedule":"0 2 * * *","line":3,"options":{"notify":"data"}}',1803866400000000,1803866400000000,'sent',NULL,'',0,1803866700000000,1803952800000000,NULL,1,0,1803866400000000,'main','cronium-f57fd1abd35f5a8d',NULL,1004,'http://127.0.0.1:33877/acme/app/actions/runs/1004',0,'completed','failure',1803866400000000,'failed');
INSERT INTO "cronium_slots" VALUES(5,3,'doubtful.yml',1803868200000000,'scheduled',0,0,'{"schedule":"30 2 * * *","line":3,"options":{"deadline":"1h","idempotent":true}}',1803868200000000,1803868200000000,'unknown','no-answer','GitHub answered 502: Server Error',1,1803871800000000,1803954600000000,1803868202000000,1,1,1803868200000000,'main','cronium-6a4fa0334b4b4619',NULL,NULL,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "cronium_slots" VALUES(6,3,'export.yml',1803603600000000,'backfill',0,1803868200000000,'{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}',1803868200000000,1803868200000000,'queued',NULL,'asked for by ops',1,221845392000000000,221845392000000000,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "cronium_slots" VALUES(7,3,'export.yml',1803690000000000,'backfill',0,1803868200000000,'{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}',1803868200000000,1803868200000000,'queued',NULL,'asked for by ops',1,221845392000000000,221845392000000000,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "cronium_slots" VALUES(8,3,'export.yml',1803776400000000,'backfill',0,1803868200000000,'{"schedule":"0 1 * * *","line":3,"options":{"input.day":"${session_date}"}}',1803868200000000,1803868200000000,'queued',NULL,'asked for by ops',1,221845392000000000,221845392000000000,NULL,0,0,NULL,NULL,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL);
CREATE TABLE cronium_tallies (
	"key" TEXT NOT NULL, 
	value BIGINT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "cronium_tallies" VALUES('slots/skipped/paused',2);
INSERT INTO "cronium_tallies" VALUES('sent/0.05',2);
INSERT INTO "cronium_tallies" VALUES('sent/milliseconds',0);
INSERT INTO "cronium_tallies" VALUES('slots/sent/',2);
INSERT INTO "cronium_tallies" VALUES('started/0.05',2);
INSERT INTO "cronium_tallies" VALUES('started/milliseconds',0);
CREATE TABLE cronium_troubles (
	"key" TEXT NOT NULL, 
	title TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	since BIGINT NOT NULL, 
	alerted BOOLEAN NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "cronium_troubles" VALUES('entry/acme/broken','The registry''s entry for acme/broken can''t be used, and keeps its last good form','a.yml: hour ''25'' is out of range; use 0 to 23',1803859200000000,1);
CREATE TABLE cronium_version (
	number INTEGER NOT NULL
);
INSERT INTO "cronium_version" VALUES(1);
CREATE TABLE cronium_watches (
	repository INTEGER NOT NULL, 
	workflow TEXT NOT NULL, 
	is_settled BOOLEAN NOT NULL, 
	memory TEXT NOT NULL, 
	PRIMARY KEY (repository, workflow)
);
INSERT INTO "cronium_watches" VALUES(2,'frozen.yml',1,'{"health": "paused", "detail": "paused by ops (''acme/ops'') until Mon 2027-03-01 12:00 UTC: release freeze", "cause": null, "slot_id": 0, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO "cronium_watches" VALUES(2,'thawed.yml',1,'{"health": "waiting", "detail": "no slot has been due yet", "cause": null, "slot_id": 0, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO "cronium_watches" VALUES(3,'doubtful.yml',1,'{"health": "waiting", "detail": "no slot has been due yet", "cause": null, "slot_id": 0, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO "cronium_watches" VALUES(3,'export.yml',1,'{"health": "ok", "detail": "the run succeeded", "cause": null, "slot_id": 2, "disabled": false, "problem": null, "problem_due": null, "bad_days": 0, "last_bad_day": null, "escalated": false, "told": null, "has_issue": false, "alerted_at": null, "recovered_at": null, "repaired_on": null}');
INSERT INTO "cronium_watches" VALUES(3,'nightly.yml',0,'{"health": "failed", "detail": "the run ended in failure", "cause": "auth", "slot_id": 4, "disabled": false, "problem": "failed", "problem_due": "2027-03-01T02:00:00+00:00", "bad_days": 1, "last_bad_day": "2027-03-01", "escalated": false, "told": "failed", "has_issue": true, "alerted_at": "2027-03-01T02:10:00+00:00", "recovered_at": null, "repaired_on": null}');
CREATE INDEX cronium_slots_followed ON cronium_slots (repository) WHERE is_followed = 1;
CREATE INDEX cronium_slots_refused ON cronium_slots (repository) WHERE state = 'refused';
CREATE INDEX cronium_slots_open ON cronium_slots (repository) WHERE is_open = 1;
CREATE UNIQUE INDEX cronium_slots_once ON cronium_slots (repository, workflow, due, kind, variant, request);
CREATE INDEX cronium_slots_changed ON cronium_slots (changed_at);
COMMIT;
