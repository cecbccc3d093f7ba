/** Asks Python for frames, with one request at a time, and only while the picture can be seen. */
import { clamp } from "../parts";
import type { Action, Message, Progress, Reply, Request, Settings } from "./protocol";

export const RATES = [1, 4, 15, 30, 60];
// The seconds that a request covers. A pointer in use must be heard more often.
const [SPAN, POINTING_SPAN] = [0.15, 0.03];
const STILL_AFTER = 1000; // milliseconds

export class Player {
  playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  rate = 60; // the most steps in a second
  measuredRate: number | null = null;
  ended = false;
  error = "";
  printed = "";
  pixels: DataView | null = null;
  settings: Settings;
  readonly pointer = { across: 0.5, down: 0.5, pressed: false };

  // Every view of a model hears every reply.
  private readonly id = Math.random().toString(36).slice(2);
  private readonly queue: Action[] = ["look"];
  private changes: Settings = {};
  private clicked = false; // so that a press between two steps is not lost
  private pointed = -Infinity; // when the pointer last changed
  private visible = false;
  private asked: Action | null = null;
  private due = 0;
  private timer = 0;
  private tally: { since: number; steps: number } | null = null;

  constructor(
    public progress: Progress,
    private readonly transmit: (request: Request) => void,
    private readonly onChange: () => void,
  ) {
    this.settings = progress.settings;
  }

  play(playing: boolean): void {
    this.playing = playing;
    this.restartTally();
    this.proceed();
  }

  act(action: Action): void {
    if (action === "step") this.playing = false;
    // A held key must not build a queue behind a slow step.
    if (this.queue.at(-1) !== action || (action === "step" && this.queue.length < 8))
      this.queue.push(action);
    this.proceed();
  }

  set(name: string, setting: number | boolean): void {
    this.changes[name] = setting;
    this.settings = { ...this.settings, [name]: setting };
    if (this.playing) this.onChange();
    else this.act("look");
  }

  setRate(rate: number): void {
    [this.rate, this.due] = [rate, 0];
    this.play(this.playing);
  }

  point(across: number, down: number): void {
    Object.assign(this.pointer, { across: clamp(across, 0, 1), down: clamp(down, 0, 1) });
    this.pointed = performance.now();
  }

  press(pressed: boolean): void {
    this.pointed = performance.now();
    this.pointer.pressed = pressed;
    this.clicked ||= pressed;
  }

  setVisible(visible: boolean): void {
    this.visible = visible;
    this.play(this.playing);
  }

  end(): void {
    this.ended = true;
    this.play(false);
  }

  send(request: Request): void {
    if (this.ended) return;
    try {
      this.transmit(request);
    } catch {
      this.end();
    }
  }

  /** After the connection has been down, since a reply may have been lost. */
  forgetRequest(): void {
    this.asked = null;
    this.proceed();
  }

  receive(message: Message, buffers: DataView[]): void {
    if (message.kind === "rollCall") {
      this.send({ kind: "present" });
      return;
    }
    this.progress = message;
    this.pixels = buffers[0] ?? null;
    this.settings = { ...message.settings, ...this.changes };
    if (message.id === this.id) this.answered(message);
    this.proceed();
  }

  private answered(reply: Reply): void {
    const action = this.asked;
    if (reply.last) this.asked = null;
    if (action !== "look" || reply.error) this.error = reply.error;
    if (action === "reset" || reply.printed) this.printed = reply.printed;
    if (reply.error) [this.playing, this.queue.length] = [false, 0];
    if (action !== "step" || !this.playing) return;
    const now = performance.now();
    if (!reply.last) this.due += 1000 / this.rate;
    if (!this.tally) this.tally = { since: now, steps: 0 };
    else if (++this.tally.steps && now - this.tally.since >= 1000) {
      this.measuredRate = (1000 * this.tally.steps) / (now - this.tally.since);
      this.tally = { since: now, steps: 0 };
    }
  }

  private restartTally(): void {
    this.tally = this.measuredRate = null;
  }

  /** Draws, and then asks for what is next. */
  private proceed(): void {
    clearTimeout(this.timer);
    this.onChange();
    if (this.asked || this.ended) return;
    const action = this.queue.shift();
    const wait = this.due - performance.now();
    if (action) this.ask(action);
    else if (!this.playing || !this.visible) return;
    else if (wait > 0) this.timer = window.setTimeout(() => this.ask("step"), wait);
    else this.ask("step");
  }

  private ask(kind: Action): void {
    const { across, down, pressed } = this.pointer;
    const [settings, held] = [this.changes, pressed || this.clicked];
    [this.asked, this.changes] = [kind, {}];
    if (kind !== "look") this.clicked = false;
    const [now, period] = [performance.now(), 1 / this.rate];
    let span = 0;
    if (kind === "step" && this.playing) {
      this.due = Math.max(this.due, now - 250 * period) + 1000 * period;
      // A click that is over lasts for one step.
      if (held === pressed) span = held || now - this.pointed < STILL_AFTER ? POINTING_SPAN : SPAN;
    }
    this.send({ kind, id: this.id, settings, pointer: [across, down, held], period, span });
  }
}
