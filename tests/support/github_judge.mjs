// Judges migrations with GitHub's own parser and evaluator, and none of cronium's code.
//
// stdin is a JSON list of {before, after, path, repository, inputs}: the folders of a repository before and
// after, a workflow's path in both, its owner/name, and the inputs that each of its annotations sends.
// For each, it prints {evaluated, changes}: how many results it compared, and those that differ in a timed,
// a manual, a push or a pull request run. It follows the workflow into local workflows and actions.
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { load } from "./github_packages.mjs";

const { parseWorkflow, convertWorkflowTemplate, NoOperationTraceWriter } = await load("workflow-parser/dist/index.js");
const { parseAction } = await load("workflow-parser/dist/actions/action-parser.js");
const { Lexer, Parser, Evaluator, data } = await load("expressions/dist/index.js");
const { truthy } = await load("expressions/dist/result.js");

const WORLDS = 48; // guesses at what the files don't settle, for each expression and kind of run
const TIMED_INPUT = "cronium_schedule";
const CONTEXTS = ["github", "inputs", "env", "vars", "secrets", "needs", "steps", "jobs", "job", "runner", "matrix", "strategy"];
const FUNCTIONS = ["success", "failure", "cancelled", "always", "hashFiles"];
const LOOKUP = new RegExp(`(?<![\\w.'-])(?:${CONTEXTS.join("|")})(?:\\.[\\w-]+)+`, "gi");
const OPEN_KEYS = /^github\.(?!event_name|repository|event\.(?!repository|sender))/;

function parse(folder, path) {
  const file = { name: path, content: readFileSync(`${folder}/${path}`, "utf8") };
  return (/(^|\/)action\.ya?ml$/.test(path) ? parseAction : parseWorkflow)(file, new NoOperationTraceWriter());
}

// Returns a token as plain data, in which an expression is {expression}.
function plain(token) {
  if (token.expression !== undefined) return { expression: token.expression };
  if (token.typeName() === "SequenceToken") return [...token].map(plain);
  if (token.typeName() !== "MappingToken") return token.toString();
  const entries = [...token].map(({ key, value }) => [key.toString(), plain(value)]);
  return Object.fromEntries(entries);
}

function pick(choices, ...seed) {
  return choices[createHash("md5").update(seed.join()).digest().readUInt32BE() % choices.length];
}

// Returns the contexts of a run, with a guess for each open path that `text` reads.
function contextsFor(run, text, world, isCalled) {
  const contexts = Object.fromEntries(CONTEXTS.map((name) => [name, {}]));
  contexts.github = structuredClone(run.github);
  if (!isCalled) contexts.inputs = run.inputs;

  const literals = [...text.matchAll(/'([^']*)'/g)].map((match) => match[1]);
  for (const [written] of text.matchAll(LOOKUP)) {
    const path = written.toLowerCase();
    const isOpen = path.startsWith("github.")
      ? OPEN_KEYS.test(path) || path.startsWith(`github.event.${run.github.event_name}.`)
      : isCalled || !path.startsWith("inputs.");
    if (!isOpen || path === "github.ref") continue;
    const keys = path.split(".");
    const last = keys.pop();
    const owner = keys.reduce((outer, key) => (typeof outer[key] === "object" ? outer[key] : (outer[key] = {})), contexts);
    owner[last] = pick(["", "", "true", "[]", ...literals], path, world);
  }
  return contexts;
}

function evaluate(expression, contexts, world) {
  const functions = new Map();
  for (const name of FUNCTIONS) {
    const value = new data.BooleanData(name === "always" || pick([true, false], name, world));
    functions.set(name.toLowerCase(), { name, minArgs: 0, maxArgs: 255, call: () => value });
  }
  const tree = new Parser(new Lexer(expression).lex().tokens, CONTEXTS, [...functions.values()]).parse();
  try {
    return new Evaluator(tree, JSON.parse(JSON.stringify(contexts), data.reviver), functions).evaluate();
  } catch {
    return new data.StringData("(an error)"); // such as fromJSON() of a guess
  }
}

function dispatchedRun(github, declared, given) {
  const inputs = {};
  const texts = {};
  for (const [name, input] of Object.entries(declared)) {
    const isBoolean = input.type === "boolean";
    texts[name] = String(given[name] || (input.default ?? (isBoolean ? false : "")));
    inputs[name] = isBoolean ? texts[name] === "true" : texts[name];
  }
  const event = { ref: github.ref, inputs: Object.keys(texts).length ? texts : null };
  return { github: { ...github, event_name: "workflow_dispatch", event }, inputs };
}

// Returns each kind of run, as a function from a world to the run before and the run after.
function kindsOfRun(request, before, after) {
  const [owner] = request.repository.split("/");
  const github = { repository: request.repository, repository_owner: owner, ref: "refs/heads/main" };
  const started = (name, event) => ({ github: { ...github, event_name: name, event }, inputs: {} });
  const [oldInputs, newInputs] = [before, after].map((events) => events.workflow_dispatch?.inputs ?? {});

  const kinds = {};
  const crons = [...new Set(before.schedule.map((item) => item.cron))];
  crons.forEach((cron, index) => {
    const runs = [started("schedule", { schedule: cron }), dispatchedRun(github, newInputs, request.inputs[index])];
    kinds[`timed ${cron}`] = () => runs;
  });
  kinds.manual = (world) => {
    const given = {};
    for (const [name, input] of Object.entries(oldInputs)) {
      const typed = { boolean: ["true", "false"], number: ["0", "7"], choice: input.options }[input.type];
      if (name !== TIMED_INPUT) given[name] = pick(typed ?? ["", "typed"], name, world);
    }
    return [dispatchedRun(github, oldInputs, given), dispatchedRun(github, newInputs, given)];
  };
  kinds.push = () => Array(2).fill(started("push", { ref: github.ref }));
  kinds.pull_request = () => Array(2).fill(started("pull_request", {}));
  return kinds;
}

class Trial {
  constructor(request, kind, runsIn, verdict) {
    Object.assign(this, { request, kind, runsIn, verdict, seen: new Set() });
  }

  compareFile(path, isCalled) {
    if (this.seen.has(path)) return;
    this.seen.add(path);
    const [before, after] = [this.request.before, this.request.after].map((folder) => parse(folder, path));
    const [oldErrors, newErrors] = [before, after].map((parsed) => parsed.context.errors.getErrors());
    if (newErrors.length > oldErrors.length) this.report("error", path, newErrors.at(-1).message);
    if (!before.value || !after.value) return;
    const [oldData, newData] = [before, after].map((parsed) => ({ ...plain(parsed.value), on: "" }));
    this.compare(oldData, newData, path, isCalled);
  }

  compare(before, after, where, isCalled) {
    if (typeof before === "string" || typeof after !== "object") {
      if (before !== after) this.report("text", where, `${before} became ${after}`);
    } else if (typeof before.expression === "string") {
      this.compareResults(before.expression, after.expression, "value", where, isCalled);
    } else if (this.mayRun(before, after, where, isCalled)) {
      for (const key of Object.keys({ ...before, ...after })) {
        if (key !== "if") this.compare(before[key] ?? "(nothing)", after[key], `${where}/${key}`, isCalled);
      }
      this.follow(before.uses);
    }
  }

  mayRun(before, after, where, isCalled) {
    if (before.if === undefined) return true;
    const [oldText, newText] = [before.if, after.if].map((condition) => condition.expression ?? condition);
    const results = this.compareResults(oldText, newText, "condition", `${where}/if`, isCalled);
    return results.has(true);
  }

  compareResults(oldText, newText, type, where, isCalled) {
    const results = new Set();
    const isConstant = oldText === newText && type === "value" && !/event|inputs/i.test(oldText);
    for (let world = 0; world < WORLDS && !isConstant; world++) {
      const [oldResult, newResult] = this.runsIn(world).map((run, side) => {
        const result = evaluate([oldText, newText][side], contextsFor(run, oldText, world, isCalled), world);
        return type === "condition" ? truthy(result) : result.coerceString();
      });
      results.add(oldResult).add(newResult);
      this.verdict.evaluated++;
      if (oldResult !== newResult) {
        this.report(type, where, `${JSON.stringify(oldResult)} became ${JSON.stringify(newResult)}`);
        break;
      }
    }
    return results;
  }

  follow(uses) {
    if (typeof uses !== "string" || !/^[.$]\//.test(uses)) return;
    const target = uses.slice(2);
    const paths = /\.ya?ml$/.test(target) ? [target] : [`${target}/action.yml`, `${target}/action.yaml`];
    const path = paths.find((candidate) => existsSync(`${this.request.before}/${candidate}`));
    if (path) this.compareFile(path, true);
  }

  report(type, where, what) {
    this.verdict.changes.push({ run: this.kind, type, where, what });
  }
}

async function triggersOf(folder, path) {
  const { context, value } = parse(folder, path);
  return (await convertWorkflowTemplate(context, value, undefined, { errorPolicy: 1 })).events;
}

const verdicts = [];
for (const request of JSON.parse(readFileSync(0, "utf8"))) {
  const verdict = { evaluated: 0, changes: [] };
  const before = await triggersOf(request.before, request.path);
  const after = await triggersOf(request.after, request.path);
  for (const [kind, runsIn] of Object.entries(kindsOfRun(request, before, after))) {
    new Trial(request, kind, runsIn, verdict).compareFile(request.path, false);
  }
  verdicts.push(verdict);
}
console.log(JSON.stringify(verdicts));
