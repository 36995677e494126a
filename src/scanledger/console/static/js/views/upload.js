import { CODE_RULE, codeInput } from "../dialog.js";
import { fill, h } from "../dom.js";
import { isLive } from "../follow.js";
import { bytes, percent, span, words } from "../format.js";
import { icon } from "../icons.js";
import { me, observes, tenant } from "../session.js";
import { again, enqueue, uploads } from "../uploads.js";
import * as ui from "../widgets.js";

const PROGRESS = {
  queued: () => [ui.badge("Queued")],
  sending: ({ share }) => [
    h("progress", { value: share, "aria-label": "Bytes sent" }),
    h("span.muted", share < 1 ? percent(share) : "Storing"),
  ],
  waiting: ({ problem, seconds }) => [
    ui.badge("Waiting", "warn"),
    `${problem.message} Next try in ${span(seconds)}.`,
  ],
  failed: (upload) => [
    ui.badge("Not accepted", "bad"),
    upload.problem.message,
    upload.problem.passing && ui.button("Try again", () => again(upload)),
  ],
  sent: ({ status, repeated }) => [
    ui.stateBadge(status.state),
    repeated && h("span.muted", "It had been submitted before."),
    !isLive(status) && status.reason && `${words(status.reason)}. ${status.message}`,
  ],
};

function row(upload, signal) {
  const [name, progress] = [h("td"), h("div.row.small")];
  const draw = () => {
    const { status } = upload;
    if (status && !name.firstChild)
      name.append(observes() ? ui.jobLink(status) : h("span.name", status.document));
    fill(progress, PROGRESS[upload.phase](upload));
  };
  upload.addEventListener("change", draw, { signal });
  draw();
  const file = h("td", h("bdi.name", { title: upload.file.name }, upload.file.name));
  return h("tr", file, h("td.number", bytes(upload.file.size)), name, h("td.wide", progress));
}

function termsForm() {
  const choice = (name, names) =>
    ui.select({ name }, [["", "The default"], ...names.map((one) => [one, one])]);
  const metadata = h("textarea", {
    name: "metadata",
    rows: 2,
    spellcheck: "false",
    placeholder: '{"claim": "CLM-20417"}',
  });
  return h(
    "form.card.terms",
    { "aria-label": "Terms", onsubmit: (event) => event.preventDefault() },
    ui.field("Profile", choice("profile", me.profiles)),
    ui.field("Retention policy", choice("policy", me.policies)),
    ui.field("Document id", codeInput({ name: "document", placeholder: "Made from the content" })),
    ui.field("Revision", h("input", { name: "revision", type: "number", min: 1, value: 1, required: true })),
    h("small", `An id is for one file, and stays on the log for good. ${CODE_RULE}`),
    ui.field("Metadata, as JSON", metadata),
  );
}

function dropZone(root, take) {
  const picker = h("input.unseen", { type: "file", multiple: true, "aria-label": "Choose files" });
  const formats = `PDF, TIFF, JPEG, PNG, HEIC, WebP, BMP or GIF, up to ${me.megabytes} MB each`;
  const zone = h(
    "label.drop",
    picker,
    icon("upload"),
    h("strong", "Drop scans here, or choose files"),
    h("small", formats),
  );
  picker.addEventListener("change", () => {
    take([...picker.files]);
    picker.value = "";
  });
  for (const type of ["dragover", "dragleave", "drop"]) {
    root.addEventListener(type, () => zone.classList.toggle("over", type === "dragover"));
  }
  root.addEventListener("drop", ({ dataTransfer }) => {
    if ([...dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      ui.toast("Open the folder and drop its files. Nothing was sent.", "bad");
    } else take([...dataTransfer.files]);
  });
  return zone;
}

export function uploadView(root, { signal }) {
  const form = termsForm();
  const earlier = uploads
    .filter(({ terms }) => terms.tenant === tenant())
    .map((upload) => row(upload, signal));
  const table = ui.table("Uploads", ["File", "#Size", "Document", "Progress"], earlier);
  table.hidden = !earlier.length;

  function take(files) {
    if (!files.length || !form.reportValidity()) return;
    const terms = { ...Object.fromEntries(new FormData(form)), tenant: tenant() };
    if (terms.document && files.length > 1)
      return ui.toast("An id is for one file. Nothing was sent.", "bad");
    terms.metadata = terms.metadata.trim();
    table.querySelector("tbody").append(...files.map((file) => row(enqueue(file, terms), signal)));
    table.hidden = false;
    // These describe the files just taken, and must not slip onto the next.
    for (const name of ["document", "revision", "metadata"])
      form.elements[name].value = form.elements[name].defaultValue;
  }

  const subtitle = "Set the terms, then add the files. Their names never leave this browser.";
  fill(root, ui.heading("Upload", subtitle), h("div.intake", form, dropZone(root, take)), table);
}
