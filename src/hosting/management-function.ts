import { app, type HttpRequest, type HttpResponseInit } from "@azure/functions";

export const MANAGEMENT_FUNCTION = "PerdureManagement";
export const MANAGEMENT_ROUTE = "durabletask";

export function registerManagement(manage: (request: Request) => Promise<Response>): void {
  app.http(MANAGEMENT_FUNCTION, {
    route: `${MANAGEMENT_ROUTE}/{*path}`,
    methods: ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
    // A status link has to work without a key of the host's, so the API checks its own.
    authLevel: "anonymous",
    async handler({ url, method, headers, body }: HttpRequest): Promise<HttpResponseInit> {
      const response = await manage(new Request(url, { method, headers, body, duplex: "half" }));
      return { status: response.status, headers: response.headers, body: response.body };
    },
  });
}
