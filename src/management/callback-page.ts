import { html } from "hono/html";

/** The URL is a secret, so the page loads nothing, names itself to nobody, and cannot be framed. */
const HEADERS = {
  "Content-Type": "text/html; charset=utf-8",
  "Content-Security-Policy":
    "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
  "Referrer-Policy": "no-referrer",
  "X-Robots-Tag": "noindex",
};

type Markup = ReturnType<typeof html>;

/** A form with no fields posts to the page's own address, and so sends the link's parameters. */
export function confirmationPage(parameters: URLSearchParams): Promise<Response> {
  const rows = Array.from(parameters, ([name, value]) => html`<p>${name}: <strong>${value}</strong></p>`);
  return page(
    200,
    "Please confirm",
    html`${rows}
      <form method="post"><button>Confirm</button></form>`,
  );
}

export function noticePage(status: number, title: string, text: string): Promise<Response> {
  return page(status, title, html`<p>${text}</p>`);
}

async function page(status: number, title: string, content: Markup): Promise<Response> {
  const markup = await html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>${title}</title>
      <style>
        :root {
          color-scheme: light dark;
          font:
            1.1rem/1.5 system-ui,
            sans-serif;
          overflow-wrap: anywhere;
        }
        main {
          max-width: 30rem;
          margin: 15vh auto;
          padding: 0 1rem;
        }
        button {
          font: inherit;
          padding: 0.5rem 1.5rem;
        }
      </style>
      <main>
        <h1>${title}</h1>
        ${content}
      </main>
    </html>`;
  return new Response(markup.toString(), { status, headers: HEADERS });
}
