/**
 * Lends this page's GPU to a Python that runs elsewhere, for the `browser` row.
 * playground/ui/views/widget/pages.py is the other side.
 */
import type { Connection } from "./connection";
import { Executor } from "./gpu/executor";
import type { Lending } from "./protocol";

const MOST_DEVICES = 8; // one for each kernel. Python opens its own again if it finds it closed

const randomName = () => Math.random().toString(36).slice(2);
const page = randomName();
/** By Python's name for each, the last to be used last. */
const executors = new Map<string, Executor>();

function executorOf(device: string): Executor {
  const executor = executors.get(device) ?? new Executor();
  executors.delete(device);
  executors.set(device, executor);
  if (executors.size > MOST_DEVICES) close(executors.keys().next().value);
  return executor;
}

function close(device = ""): void {
  executors.get(device)?.close();
  executors.delete(device);
}

/** Offers to carry out the late run that has this ticket. The result withdraws the offer. */
export function lend(connection: Connection, ticket: number): () => void {
  const offer = randomName();
  let device: string | undefined;
  let ended = false;

  async function serve(message: Lending, views: DataView[]): Promise<void> {
    if (ended) return;
    if (message.request === undefined) {
      ended = true;
      if (!message.keep) close(device);
      return;
    }
    const executor = executorOf((device = message.device));
    const given = views.map(
      (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength),
    );
    const [reply, read] = await executor.execute(message.request, given);
    // It may have opened a device after it was closed.
    if (executors.get(device) !== executor) executor.close();
    const buffers = read.map((bytes) => bytes.slice().buffer);
    ask({ kind: "executed", reply }, buffers);
  }

  function ask(message: object, buffers?: ArrayBuffer[]): void {
    const listener = (answer: object, views: DataView[]) => void serve(answer, views);
    if (!ended) connection.ask({ ...message, offer }, listener, buffers);
  }

  ask({ kind: "offer", page, ticket });
  return () => {
    if (ended) return;
    ended = true;
    close(device);
    connection.tell({ kind: "withdraw", offer });
  };
}
