import type { Paging } from "../client/hub-requests";
import { MAX_PAGE_ROWS } from "../storage/limits";
import type { Page } from "../storage/port";
import type { Call } from "./call";
import { jsonResponse } from "./responses";

const CONTINUATION_HEADER = "x-ms-continuation-token";

export function requestedPage({ request, query }: Call): Paging {
  const token = request.headers.get(CONTINUATION_HEADER);
  return {
    pageSize: query.count("top", MAX_PAGE_ROWS),
    continuation: token ? Buffer.from(token, "base64url").toString() : undefined,
  };
}

export function pageResponse<Item>(page: Page<Item>, toJson: (item: Item) => string): Response {
  return continuedResponse(`[${page.items.map(toJson).join(",")}]`, page.continuation);
}

export function continuedResponse(json: string, continuation: string | undefined): Response {
  const response = jsonResponse(200, json);
  if (continuation !== undefined) {
    response.headers.set(CONTINUATION_HEADER, Buffer.from(continuation).toString("base64url"));
  }
  return response;
}
