import type { HttpResponseInit } from "@azure/functions";
import { refusalBody, RequestError } from "../../api/request-error";

/** The 400 for an HTTP function that let a schema's refusal escape. Undefined for any other error. */
export function badInputResponse(error: unknown): HttpResponseInit | undefined {
  if (!(error instanceof RequestError) || !error.issues) return undefined;
  return { status: 400, jsonBody: refusalBody(error) };
}
