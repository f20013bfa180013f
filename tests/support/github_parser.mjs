// Reads workflows with GitHub's own parser. stdin is a JSON list of texts.
// Prints a JSON list with each one's errors and the inputs of its workflow_dispatch.
import { readFileSync } from "node:fs";
import { load } from "./github_packages.mjs";

const parser = await load("workflow-parser/dist/index.js");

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
