/** Buttons that ask Python for an exported file, and save it. */
import { useContext, useState } from "preact/hooks";

import { Link } from "./connection";
import type { Request, Results } from "./protocol";

const FORMATS = {
  ".html": "Save a page that runs this kernel on its reader's GPU",
  ".cu": "Save a CUDA C program with a self-test",
  ".wgsl": "Save a shader, with its bindings described",
};
const KEPT = 60_000; // milliseconds for which the browser may go on reading the file

function save(name: string, data: DataView): void {
  const href = URL.createObjectURL(
    new Blob([data as BlobPart], { type: "application/octet-stream" }),
  );
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT);
}

export function Export({ onError }: { onError: (text: string) => void }) {
  const link = useContext(Link);
  const [busy, setBusy] = useState(false);
  const onClick = (suffix: string) => {
    const request: Request = { kind: "export", suffix };
    setBusy(true);
    onError("");
    link?.connection.ask({ ...request, revision: link.revision }, ({ result, error }, [data]) => {
      setBusy(false);
      if (result && data) save((result as Results["export"]).name, data);
      else onError(error ?? "These results are no longer in memory.");
    });
  };
  return (
    <span class="kp-push kp-export" role="group" aria-label="Export">
      <span class="kp-faint">{busy ? "Exporting…" : "Export"}</span>
      <span class="kp-group">
        {Object.entries(FORMATS).map(([suffix, title]) => (
          <button
            onClick={() => {
              if (!busy) onClick(suffix);
            }}
            aria-disabled={busy}
            title={title}
          >
            {suffix}
          </button>
        ))}
      </span>
    </span>
  );
}
