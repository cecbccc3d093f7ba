/** An animation's card: its buttons, controls, picture and scale. */
import { useState } from "preact/hooks";

import { useDark } from "../host";
import { ErrorText, Menu, Note } from "../parts";
import { stops, value } from "../results/palette";
import { Picture } from "./picture";
import { type Player, RATES } from "./player";
import type { Control, Frame, Traits } from "./protocol";

export function App({ player, content }: { player: Player; content: Traits["content"] }) {
  const dark = useDark();
  const { frame, count, noReset } = player.progress;
  const { playing, ended, measuredRate } = player;
  const speed = playing && measuredRate ? ` · ${measuredRate.toFixed(0)} a second` : "";
  return (
    <div
      class={`kp kp-animation${dark ? " kp-dark" : ""}`}
      role="group"
      aria-label={`Animation of ${content.name}`}
    >
      <fieldset class="kp-toolbar" disabled={ended}>
        <span class="kp-group">
          <button class="kp-play" onClick={() => player.play(!playing)}>
            {playing ? "Pause" : "Play"}
          </button>
          <button onClick={() => player.act("step")}>Step</button>
          <button disabled={!!noReset} onClick={() => player.act("reset")}>
            Reset
          </button>
        </span>
        <Menu
          label="Most steps a second"
          options={RATES.map((rate) => [rate, `up to ${rate} a second`])}
          chosen={player.rate}
          onChoose={(rate) => player.setRate(rate)}
        />
        <span class="kp-count kp-faint">{`step ${count.toLocaleString("en")}${speed}`}</span>
      </fieldset>
      {content.controls.length > 0 && (
        <fieldset class="kp-toolbar" disabled={ended}>
          {content.controls.map((control) => (
            <Input control={control} player={player} />
          ))}
        </fieldset>
      )}
      <span class="kp-spoken" role="status">
        {playing ? "Playing" : `Paused at step ${count}`}
      </span>
      {ended && <Note>This animation has ended. Run its cell again to play it.</Note>}
      {player.error && (
        <div role="alert">
          <ErrorText text={player.error} className="kp-error" />
        </div>
      )}
      <Picture player={player} still={content.still} hasPointer={content.hasPointer} dark={dark} />
      <Scale frame={frame} dark={dark} />
      {noReset && <Note>{noReset}</Note>}
      {player.printed && <pre class="kp-output">{player.printed}</pre>}
    </div>
  );
}

function Input({ control, player }: { control: Control; player: Player }) {
  const { name, kind, options } = control;
  const setting = player.settings[name] ?? 0;
  const [typed, setTyped] = useState<string | null>(null); // or each frame would undo the typing
  const set = (changed: number | boolean) => player.set(name, changed);
  if (kind === "checkbox")
    return (
      <label class="kp-code">
        <input type="checkbox" checked={!!setting} onChange={() => set(!setting)} />
        {name}
      </label>
    );
  if (kind === "menu")
    return (
      <label class="kp-code">
        {name}
        <Menu
          label={name}
          options={options.map((option, place) => [place, String(option)])}
          chosen={Number(setting)}
          onChoose={set}
        />
      </label>
    );
  const distances = options.map((stop) => Math.abs(Number(stop) - Number(setting)));
  const commit = () => {
    const number = typed?.trim() ? Number(typed) : NaN;
    if (kind === "integer" ? Number.isSafeInteger(number) : Number.isFinite(number)) set(number);
    setTyped(null);
  };
  return (
    <label class="kp-code">
      {name}
      <input
        type="text"
        inputMode="decimal"
        aria-label={name}
        value={typed ?? String(setting)}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={commit}
      />
      <input
        type="range"
        aria-label={name}
        aria-valuetext={String(setting)}
        max={options.length - 1}
        value={distances.indexOf(Math.min(...distances))}
        onInput={(event) => set(Number(options[event.currentTarget.valueAsNumber]))}
      />
    </label>
  );
}

function Scale({ frame, dark }: { frame: Frame; dark: boolean }) {
  const [low, high] = frame.limits;
  const background = `linear-gradient(to right, ${stops(value, dark).join()})`;
  return (
    <div class="kp-scale kp-faint">
      <span>{frame.caption}</span>
      {frame.kind === "heatmap" ? (
        <span>
          <span class="kp-limit">{low}</span>
          <i class="kp-colours" role="img" aria-label="to" style={{ background }} />
          {high}
        </span>
      ) : (
        <span>{`${frame.kind === "image" ? "RGB " : ""}from ${low} to ${high}`}</span>
      )}
      {frame.specials.map(({ label, colour }) => (
        <span class="kp-bad">
          {frame.kind === "line" ? "gaps:" : <span style={{ color: colour }}>■</span>} {label}
        </span>
      ))}
    </div>
  );
}
