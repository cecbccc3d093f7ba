/**
 * Lends this page's GPU to a Python that runs elsewhere, for the `browser` row.
 * playground/ui/views/widget/pages.py is the other side.
 */
import type { Connection } from "./connection";
import { Executor } from "./gpu/executor";
import type { Lending } from "./protocol";

// Milliseconds for which an unused device stays open. Its Python may have stopped, and if it has
// not, it opens the device again.
const IDLE = 300_000;

const randomName = () => Math.random().toString(36).slice(2);
const page = randomName();
/** By Python's name for each. An idle one has a timer. */
const devices = new Map<string, { executor: Executor; timer?: number }>();

function executorOf(device: string): Executor {
  const { executor = new Executor(), timer } = devices.get(device) ?? {};
  clearTimeout(timer);
  devices.set(device, { executor });
  return executor;
}

function closeWhenIdle(device = ""): void {
  const open = devices.get(device);
  if (open) open.timer ??= window.setTimeout(() => close(device), IDLE);
}

function close(device = ""): void {
  devices.get(device)?.executor.close();
  devices.delete(device);
}

/** After a delay, offers to carry out the late run with this ticket. The result withdraws that. */
export function lend(connection: Connection, ticket: number, delay: number): () => void {
  const offer = randomName();
  let device: string | undefined;
  let ended = false;

  async function serve(message: Lending, views: DataView[]): Promise<void> {
    if (ended) return;
    if (message.request === undefined) {
      ended = true;
      if (message.keep) closeWhenIdle(device);
      else close(device);
      return;
    }
    const executor = executorOf((device = message.device));
    const given = views.map(
      (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength),
    );
    const [reply, read] = await executor.execute(message.request, given);
    // It may have opened a device after it was closed.
    if (devices.get(device)?.executor !== executor) executor.close();
    const buffers = read.map((bytes) => bytes.slice().buffer);
    ask({ kind: "executed", number: message.number, reply }, buffers);
  }

  function ask(message: object, buffers?: ArrayBuffer[]): void {
    const listener = (answer: object, views: DataView[]) => void serve(answer, views);
    if (!ended) connection.ask({ ...message, offer }, listener, buffers);
  }

  setTimeout(() => ask({ kind: "offer", page, ticket }), delay);
  return () => {
    if (ended) return;
    ended = true;
    close(device);
    connection.tell({ kind: "withdraw", offer });
  };
}
