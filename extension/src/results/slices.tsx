/** Chooses a 2-D slice of an array of rank 3 or more. */
import { Choice, Menu } from "../parts";
import type { Plane, Sheet } from "../protocol";

export function Slices(props: { sheet: Sheet; plane: Plane; onChange: (plane: Plane) => void }) {
  const { sheet, plane, onChange } = props;
  const { rowAxis, columnAxis } = plane;
  if (sheet.shape.length < 3 || rowAxis === null || columnAxis === null) return null;
  const axes = sheet.shape.map((_, axis): [number, string] => [axis, `axis ${axis}`]);
  const shown = [rowAxis, columnAxis, plane.picture ? sheet.shape.length - 1 : -1];
  return (
    <div class="kp-toolbar">
      {sheet.plane.picture && (
        <Choice
          label="Show as"
          options={["Picture", "Channels"]}
          chosen={plane.picture ? 0 : 1}
          onChoose={(place) => onChange({ ...sheet.plane, index: plane.index, picture: !place })}
        />
      )}
      {sheet.shape.map(
        (size, axis) =>
          size > 1 &&
          !shown.includes(axis) && (
            <label key={axis}>
              axis {axis}
              <input
                type="range"
                aria-label={`Slice along axis ${axis}`}
                max={size - 1}
                value={plane.index[axis]}
                onInput={(event) =>
                  onChange({
                    ...plane,
                    index: plane.index.with(axis, event.currentTarget.valueAsNumber),
                  })
                }
              />
              <span class="kp-code" style={{ minWidth: `${String(size).length}ch` }}>
                {plane.index[axis]}
              </span>
            </label>
          ),
      )}
      {!plane.picture && (
        <span class="kp-push">
          <label>
            down
            <Menu
              label="Axis that runs down"
              options={axes}
              chosen={rowAxis}
              onChoose={(axis) =>
                onChange({
                  ...plane,
                  rowAxis: axis,
                  columnAxis: axis === columnAxis ? rowAxis : columnAxis,
                })
              }
            />
          </label>
          <label>
            across
            <Menu
              label="Axis that runs across"
              options={axes}
              chosen={columnAxis}
              onChoose={(axis) =>
                onChange({
                  ...plane,
                  columnAxis: axis,
                  rowAxis: axis === rowAxis ? columnAxis : rowAxis,
                })
              }
            />
          </label>
        </span>
      )}
    </div>
  );
}
