import path from "node:path";
import { Hono } from "hono";
import { html } from "hono/html";
import type { CallEnv } from "../call";
import { emptyResponse } from "../responses";
import { dashboardFiles } from "./dashboard-files";

const PAGE = "index.html";
const CONTENT_TYPES: Record<string, string> = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
};

/** With Trusted Types required and no policy allowed, the browser refuses to parse any string as markup. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

/** Needs no key: the files hold no data, and the page asks for the key itself. */
export const dashboardRoutes = new Hono<CallEnv>()
  .get("/dashboard", async ({ env: call }) => {
    // Relative links would depend on whether the page's address ends in a slash.
    const folderUrl = String(await html`${call.setup.basePath}/dashboard`);
    return fileResponse(
      PAGE,
      dashboardFiles.get(PAGE)?.replaceAll("{folder}", () => folderUrl),
    );
  })
  .get("/dashboard/:file", ({ req }) => {
    const name = req.param("file");
    return fileResponse(name, name === PAGE ? undefined : dashboardFiles.get(name));
  });

function fileResponse(name: string, text: string | undefined): Response {
  if (text === undefined) return emptyResponse(404);
  return new Response(text, {
    headers: {
      "Content-Type": `${CONTENT_TYPES[path.extname(name)] ?? "text/plain"}; charset=utf-8`,
      "Content-Security-Policy": CONTENT_SECURITY_POLICY,
      "Referrer-Policy": "no-referrer",
    },
  });
}
