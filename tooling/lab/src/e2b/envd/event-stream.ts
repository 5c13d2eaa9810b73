import { type Exchange, header } from "../http.ts";
import { endStream, RpcError, sendMessage } from "./connect.ts";
import type { Listener } from "./output.ts";
import type { Process } from "./process.ts";

const DEFAULT_KEEP_ALIVE_SECONDS = 90;

/** Streams a process's events as the response, until the process ends, the timeout passes or the client disconnects. */
export function streamEvents(exchange: Exchange, process: Process, timeoutMs: number | undefined): void {
  const { response } = exchange;
  const seconds = Number(header(exchange, "keepalive-ping-interval"));
  const intervalMs = (Number.isInteger(seconds) && seconds > 0 ? seconds : DEFAULT_KEEP_ALIVE_SECONDS) * 1000;
  const keepAlive = setInterval(() => send('{"keepalive":{}}'), intervalMs);
  const deadline = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
  const listener: Listener = {
    behind: false,
    data(event) {
      send(event);
      keepAlive.refresh();
    },
    finished() {
      // A process that has closed its output and lives on gets no more keep-alives.
      clearInterval(keepAlive);
      void process.ended.then((end) => {
        send(JSON.stringify({ end }));
        endStream(exchange);
      });
    },
  };

  function send(event: string): void {
    listener.behind = !sendMessage(exchange, `{"event":${event}}`);
  }
  function leave(): void {
    clearInterval(keepAlive);
    clearTimeout(deadline);
    process.output.detach(listener);
  }
  function expire(): void {
    endStream(exchange, new RpcError("deadline_exceeded", "context deadline exceeded"));
    leave();
  }

  send(JSON.stringify({ start: { pid: process.pid } }));
  if (response.destroyed || response.writableEnded) return leave();
  response.on("close", leave).on("drain", () => {
    listener.behind = false;
    process.output.flow();
  });
  process.output.attach(listener);
}
