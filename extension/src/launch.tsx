/** How each run was launched, and where each value came from. */
import type { Argument, Summary } from "./protocol";

export function Launch({ summary }: { summary: Summary }) {
  const launched = summary.runs.filter((run) => run.launch);
  return (
    <div class="kp-scroll">
      <table class="kp-table kp-launch">
        {launched.length > 0 && (
          <tbody>
            <tr class="kp-headings">
              <th>Back end</th>
              <th colSpan={2}>Launch</th>
            </tr>
            {launched.map((run) => (
              <tr>
                <th scope="row">{run.label}</th>
                <td colSpan={2}>{run.launch}</td>
              </tr>
            ))}
          </tbody>
        )}
        <Values heading="Argument" values={summary.arguments} />
        <Values heading="Global read" values={summary.globals} />
      </table>
    </div>
  );
}

function Values({ heading, values }: { heading: string; values: Argument[] }) {
  if (!values.length) return null;
  return (
    <tbody>
      <tr class="kp-headings">
        <th>{heading}</th>
        <th>Value</th>
        <th class="kp-wide">From</th>
      </tr>
      {values.map((value) => (
        <tr>
          <th scope="row" class="kp-code">
            {value.name}
          </th>
          <td class="kp-code">{value.summary}</td>
          <td class="kp-wide kp-faint">{value.origin}</td>
        </tr>
      ))}
    </tbody>
  );
}
