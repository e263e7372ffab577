// Why an HTTP function's signal aborted.

export function callerLeft(): Error {
  return new DOMException("The caller has disconnected.", "AbortError");
}

export function appStopping(): Error {
  return new DOMException("The app is stopping.", "AbortError");
}
