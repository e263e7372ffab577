/** The events of one response, each with the fields that it had, such as `id`, `event` and `data`. */
export async function* eventsOf(response) {
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const blocks = (text + chunk).split("\n\n");
    text = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
      if (fields.data !== undefined) yield { ...fields, data: JSON.parse(fields.data) };
    }
  }
}

/** Does as a browser's EventSource: it resumes each response that ends, until one is refused. */
export async function* followEvents(fetchWith) {
  for (let lastId; ;) {
    const response = await fetchWith({
      accept: "text/event-stream",
      ...(lastId && { "last-event-id": lastId }),
    });
    if (response.status !== 200) return;
    for await (const event of eventsOf(response)) {
      lastId = event.id ?? lastId;
      yield event;
    }
  }
}

export function progressUrl(statusUrl) {
  const url = new URL(statusUrl);
  url.pathname += "/progress";
  return url;
}

export async function collect(items) {
  const collected = [];
  for await (const item of items) collected.push(item);
  return collected;
}
