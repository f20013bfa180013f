// A GitHub that serves HTTPS from behind network.cjs, answers after 100 ms, and notes when each request
// arrived. GET /log hands over the notes.
const { createHash } = require("crypto");
const { readFileSync } = require("fs");
const { createRelay } = require("./network.cjs");

const LATENCY_MS = 100;
const IDLE_MS = 30_000; // after which a connection is closed

// As many as GitHub sends, since parsing them is much of a client's work. Node adds the date.
const HEADERS = {
  "content-type": "application/json; charset=utf-8",
  "cache-control": "private, max-age=60, s-maxage=60",
  vary: "Accept, Authorization, Cookie, X-GitHub-OTP,Accept-Encoding, Accept, X-Requested-With",
  etag: `"${"5e".repeat(32)}"`,
  "x-github-media-type": "github.v3; format=json",
  "x-accepted-github-permissions": "actions=write",
  "x-github-api-version-selected": "2022-11-28",
  "x-ratelimit-limit": "15000",
  "x-ratelimit-remaining": "14999", // never spent: these benchmarks are about time
  "x-ratelimit-reset": String(Math.floor(Date.now() / 1000) + 3600),
  "x-ratelimit-used": "1",
  "x-ratelimit-resource": "core",
  "access-control-expose-headers":
    "ETag, Link, Location, Retry-After, X-GitHub-OTP, X-RateLimit-Limit, X-RateLimit-Remaining, " +
    "X-RateLimit-Used, X-RateLimit-Resource, X-RateLimit-Reset, X-OAuth-Scopes, X-Accepted-OAuth-Scopes, " +
    "X-Poll-Interval, X-GitHub-Media-Type, X-GitHub-SSO, X-GitHub-Request-Id, Deprecation, Sunset",
  "access-control-allow-origin": "*",
  "strict-transport-security": "max-age=31536000; includeSubdomains; preload",
  "x-frame-options": "deny",
  "x-content-type-options": "nosniff",
  "x-xss-protection": "0",
  "referrer-policy": "origin-when-cross-origin, strict-origin-when-cross-origin",
  "content-security-policy": "default-src 'none'",
  server: "github.com",
  "x-github-request-id": "C0DE:1A2B3C:4D5E6F7:8091A2B:67890ABC",
  connection: "keep-alive", // or Node would tell clients its idle timeout, which GitHub doesn't
};

const [registry, certificate, key, limit] = process.argv.slice(2);
const { repositories } = JSON.parse(readFileSync(registry));
const names = Object.keys(repositories);
const identity = (name) => {
  const id = Number(name.match(/\d+$/)[0]) + 1;
  return { id, node_id: name, full_name: name, default_branch: "main" };
};
const oid = (text) => createHash("sha1").update(text).digest("hex");
const folder = (name, withText) => ({
  oid: oid(name),
  entries: withText && Object.entries(repositories[name].workflows).map(([file, [{ schedule }]]) => {
    const steps = "      - run: make nightly\n".repeat(80);
    const text = `on:\n  # cronium: '${schedule}'\n  workflow_dispatch:\njobs:\n  a:\n    steps:\n${steps}`;
    const object = { text, byteSize: text.length, isBinary: false, isTruncated: false };
    return { name: file, type: "blob", mode: 0o100644, oid: oid(text), object };
  }),
});
const summaries = (variables) => {
  const data = {};
  for (let index = 0; `name${index}` in variables; index++) {
    const name = `${variables[`owner${index}`]}/${variables[`name${index}`]}`;
    const flags = { isArchived: false, isFork: false };
    data[`r${index}`] = { id: name, databaseId: identity(name).id, nameWithOwner: name, defaultBranchRef: { name: "main" }, ...flags };
  }
  return data;
};
let log = [], accepted = [], runs = 0;

function answer(url, body, now) {
  const [path, query] = url.split("?");
  if (path.endsWith("/dispatches")) {
    accepted = accepted.filter((time) => now - time < 60);
    if (limit && accepted.length >= limit) return [403, { message: "secondary rate limit" }];
    if (limit) accepted.push(now);
    const [, , owner, name] = path.split("/");
    const run = `${owner}/${name}/actions/runs/${++runs}`;
    return [200, { workflow_run_id: runs, run_url: `${origin}/repos/${run}`, html_url: `${origin}/${run}` }];
  }
  if (path === "/rate_limit") {
    const rate = { limit: 15000, remaining: 14999, used: 1, reset: Number(HEADERS["x-ratelimit-reset"]) };
    return [200, { resources: { core: rate, graphql: rate }, rate }];
  }
  if (path === "/graphql") {
    const { query, variables } = JSON.parse(body);
    if (!variables.ids) return [200, { data: summaries(variables) }];
    return [200, { data: { nodes: variables.ids.map((id) => ({ folder: folder(id, query.includes("text")) })) } }];
  }
  if (path === "/orgs/acme/repos") {
    const page = Number(new URLSearchParams(query).get("page"));
    const link = page * 100 < names.length ? `<${origin}${path}?page=${page + 1}>; rel="next"` : "";
    return [200, names.slice(page * 100 - 100, page * 100).map(identity), { link }];
  }
  if (/^\/repos\/[^/]+\/[^/]+$/.test(path)) return [200, identity(path.slice(7))];
  const run = { id: 1, event: "workflow_dispatch", status: "completed", conclusion: "success" };
  return [200, { login: "octo", workflows: [], workflow_runs: [], ...run }];
}

const tls = { cert: readFileSync(certificate), key: readFileSync(key) };
const server = require("https").createServer(tls, (request, response) => {
  let body = "";
  request.on("data", (chunk) => (body += chunk)).on("end", () => {
    const now = (performance.timeOrigin + performance.now()) / 1000;
    if (request.url === "/log") return response.end(JSON.stringify(log));
    const [status, document, headers] = answer(request.url, body, now);
    log.push([now, request.url, status]);
    const content = JSON.stringify(document);
    const allHeaders = { ...HEADERS, ...headers, "content-length": Buffer.byteLength(content) };
    setTimeout(() => response.writeHead(status, allHeaders).end(content), LATENCY_MS);
  });
});
server.keepAliveTimeout = IDLE_MS;
server.timeout = IDLE_MS; // for a connection that has carried no request yet

let origin;
const anyPort = { host: "127.0.0.1", port: 0, backlog: 2048 };
server.listen(anyPort, () => {
  const relay = createRelay(server.address().port);
  relay.listen(anyPort, () => {
    origin = `https://127.0.0.1:${relay.address().port}`;
    console.log(origin);
  });
});
