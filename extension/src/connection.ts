/** Requests to Python, and a hook that keeps a component's latest one answered. */
import type { AnyModel } from "@anywidget/types";
import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";

import type { Command, Reply, Request, Results, Traits } from "./protocol";

const PATIENCE = 1200; // milliseconds before the page says that it is waiting

interface Message {
  id: string;
  result?: unknown;
  error?: string;
}

type Listener = (message: Message, buffers: DataView[]) => void;

export class Connection {
  // Every view of a model hears every reply.
  private readonly prefix = Math.random().toString(36).slice(2);
  private count = 0;
  private readonly listeners = new Map<string, Listener>();

  constructor(
    private readonly model: AnyModel<Traits>,
    private readonly onClosed: () => void,
  ) {
    model.on("msg:custom", (message: Message, buffers: DataView[]) => {
      const listener = this.listeners.get(message.id);
      this.listeners.delete(message.id);
      listener?.(message, buffers);
    });
  }

  ask(request: object, listener: Listener, buffers?: ArrayBuffer[]): void {
    const id = `${this.prefix}:${++this.count}`;
    this.listeners.set(id, listener);
    this.send({ ...request, id }, buffers);
  }

  tell(command: Command): void {
    this.send(command);
  }

  private send(message: object, buffers?: ArrayBuffer[]): void {
    try {
      this.model.send(message, undefined, buffers);
    } catch {
      this.onClosed();
    }
  }
}

export const Link = createContext<{ connection: Connection; revision: number } | null>(null);

export interface Answer<Result> {
  /** The latest reply, which belongs to an earlier request unless `current`. */
  reply: Reply<Result> | null;
  current: boolean;
  waiting: boolean;
  error: string;
}

/** At most one request is in flight, so that a drag never builds a queue in Python. */
export function useAnswer<Asked extends Request>(
  request: Asked | null,
): Answer<Results[Asked["kind"]]> {
  type Result = Results[Asked["kind"]];
  const link = useContext(Link);
  const wanted = request && JSON.stringify({ ...request, revision: link?.revision });
  const [last, setLast] = useState({ key: "", reply: null as Reply<Result> | null, error: "" });
  const [waiting, setWaiting] = useState(false);
  const busy = useRef(false);

  useEffect(() => {
    if (!link || !wanted || busy.current || wanted === last.key) return;
    busy.current = true;
    const timer = setTimeout(() => setWaiting(true), PATIENCE);
    link.connection.ask(JSON.parse(wanted) as object, (message, buffers) => {
      clearTimeout(timer);
      busy.current = false;
      setWaiting(false);
      const reply = message.result ? { result: message.result as Result, buffers } : null;
      setLast({ key: wanted, reply, error: message.error ?? "" });
    });
  }, [wanted, last]);

  const current = wanted === last.key;
  return { reply: last.reply, current, waiting, error: current ? last.error : "" };
}
