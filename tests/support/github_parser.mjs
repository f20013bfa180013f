// Reads workflows with GitHub's own parser. The argument is the parser's folder, and stdin a JSON list of texts.
// Prints a JSON list with each one's errors and the inputs of its workflow_dispatch.
import { readFileSync } from "node:fs";
import { register } from "node:module";
import { pathToFileURL } from "node:url";

// The package is meant for bundlers, and imports JSON without the attribute that Node asks for.
const hook = `export function load(url, context, next) {
  return next(url, url.endsWith(".json") ? { ...context, importAttributes: { type: "json" } } : context);
}`;
register(`data:text/javascript,${encodeURIComponent(hook)}`);
const parser = await import(pathToFileURL(`${process.argv[2]}/dist/index.js`));

const readings = [];
for (const content of JSON.parse(readFileSync(0, "utf8"))) {
  const { context, value } = parser.parseWorkflow({ name: "w.yml", content }, new parser.NoOperationTraceWriter());
  let inputs = {};
  if (value) {
    const template = await parser.convertWorkflowTemplate(context, value);
    inputs = template.events?.workflow_dispatch?.inputs ?? {};
  }
  readings.push({ errors: context.errors.getErrors().map((error) => error.message), inputs });
}
console.log(JSON.stringify(readings));
