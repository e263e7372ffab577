jest.mock("durable-functions");
const df = require("durable-functions");

test("the whole package can be mocked", () => {
  require("./orders");
  expect(df.app.orchestration).toHaveBeenCalledWith("order", expect.any(Function));
});
