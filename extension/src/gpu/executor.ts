/**
 * Carries out the requests of Python's browser driver. On the static site it runs in Python's own
 * worker, and for `--on browser` in the page. Slices, faults and verdicts are all left to Python.
 */
import { Device } from "./device";
import { type Command, Failure, type Problem, type Reply } from "./protocol";

export class Executor {
  private device: Device | undefined;

  /** It takes one request at a time, and reports every failure in its reply. */
  async execute(request: string, buffers: Uint8Array[]): Promise<[string, Uint8Array[]]> {
    const start = performance.now();
    const reply: Reply = { seconds: 0 };
    const read: Uint8Array[] = [];
    try {
      reply.result = await this.run(JSON.parse(request) as Command[], [...buffers], read);
    } catch (error) {
      reply.problem = described(error);
      read.length = 0;
    }
    reply.seconds = (performance.now() - start) / 1000;
    return [JSON.stringify(reply), read];
  }

  close(): void {
    this.device?.close();
    this.device = undefined;
  }

  private async run(commands: Command[], given: Uint8Array[], read: Uint8Array[]) {
    if (commands[0]?.[0] === "open") {
      this.close();
      this.device = await Device.open();
      return this.device.adapter;
    }
    const device = this.device;
    if (!device) throw new Failure("lost", "the device has been closed");
    return device.checked(async () => {
      let result: unknown;
      for (const command of commands) {
        result = perform(device, command, given, read);
        if (result instanceof Promise) result = await result;
      }
      return result;
    });
  }
}

function perform(device: Device, command: Command, given: Uint8Array[], read: Uint8Array[]) {
  switch (command[0]) {
    case "buffer":
      device.createBuffer(command[1], command[2], command[3]);
      break;
    case "pipeline":
      return device.createPipeline(command[1], command[2]);
    case "group":
      device.createBindGroup(command[1], command[2], command[3]);
      break;
    case "drop":
      device.drop(command[1]);
      break;
    case "write":
      device.write(command[1], command[2], given.shift() ?? new Uint8Array());
      break;
    case "dispatch":
      device.dispatch(command[1], command[2], command[3], command[4]);
      break;
    case "clock":
      device.startClock();
      break;
    case "submit":
      device.submit();
      break;
    case "wait":
      return device.wait(command[1]);
    case "read":
      return device.read(command[1]).then((bytes) => void read.push(bytes));
    default:
      throw new Failure("refused", `the command ${command[0]} is not known here`);
  }
  return undefined;
}

function described(error: unknown): Problem {
  if (!(error instanceof Failure)) return { kind: "refused", message: String(error) };
  return { kind: error.kind, message: error.message, ...(error.place && { place: error.place }) };
}
