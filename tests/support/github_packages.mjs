// Loads GitHub's own npm packages from the folder that is the script's argument.
import { register } from "node:module";
import { pathToFileURL } from "node:url";

// They are meant for bundlers, and import JSON without the attribute that Node asks for.
const hook = `export function load(url, context, next) {
  return next(url, url.endsWith(".json") ? { ...context, importAttributes: { type: "json" } } : context);
}`;
register(`data:text/javascript,${encodeURIComponent(hook)}`);

export function load(path) {
  return import(pathToFileURL(`${process.argv[2]}/${path}`));
}
