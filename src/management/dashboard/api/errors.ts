import type { ErrorJson } from "../../json/requests";

const MEANINGS: Record<number, string> = {
  404: "It does not exist, or has been purged.",
  410: "The instance has already finished.",
};

export class ApiError extends Error {
  constructor(
    message: string,
    /** Undefined if no answer came. */
    readonly status?: number,
    readonly mayHaveHappened = false,
    readonly body?: ErrorJson,
  ) {
    super(message);
  }
}

export function refusalOf(status: number, text: string): ApiError {
  const body = errorBody(text);
  const message = body?.ExceptionMessage ?? body?.Message ?? MEANINGS[status];
  // A 5xx without the API's body is a proxy's, which knows nothing of what the app did.
  const mayHaveHappened = body ? body.mayHaveHappened : status >= 500;
  return new ApiError(message ?? `The app answered with status ${status}.`, status, mayHaveHappened, body);
}

function errorBody(text: string): ErrorJson | undefined {
  try {
    const body = JSON.parse(text) as ErrorJson;
    return typeof body.Message === "string" ? body : undefined;
  } catch {
    return undefined;
  }
}

export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(error instanceof Error ? error.message : String(error));
}
