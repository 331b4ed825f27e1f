// Development sets: their links, and who has answered.

import { Refusal, SERVICE } from "../api.js";
import { h } from "../dom.js";
import { onSubmit } from "../forms.js";
import { action, counted, download, facts, field, hint, table, when } from "./parts.js";

export async function collections(desk, place) {
  const rows = (await desk.api("GET", "v1/collections")).map((each) => [desk.link("collection", each.name), each.speakers, each.takes]);
  const input = (maxLength) => h("input", { dir: "auto", maxLength, autocomplete: "off", required: true });
  const [name, phrase] = [input(200), input(300)];
  const form = h("form", {}, h("h2", {}, "New collection"), field("Name", name), field("What everyone says", phrase), h("button", {}, "Create"));
  onSubmit(form, async () => {
    const made = await desk.api("POST", "v1/collections", { name: name.value, phrase: phrase.value });
    location.assign(desk.link("collection", made.name).href);
  });
  const empty = "A collection gathers your colleagues' voices, to train a model on. There is none yet.";
  place.append(table(["Name", "Speakers", "Takes"], rows, empty), form);
}

export async function collection(desk, place, name) {
  const path = `v1/collections/${encodeURIComponent(name)}`;
  const [all, speakers] = await Promise.all([desk.api("GET", "v1/collections"), desk.api("GET", `${path}/speakers`)]);
  const found = all.find((each) => each.name === name);
  if (!found) throw new Refusal("collection_not_found");
  const shown = h("div", { role: "status" });
  const invite = async () => {
    if (speakers.length && !confirm("Make a new link? The earlier one will stop working.")) return;
    const { secret, expires_at } = await desk.api("POST", `${path}/link`);
    const href = new URL(`#${secret}`, SERVICE).href;
    const link = h("a", { href, target: "_blank" }, href);
    shown.replaceChildren(h("p", {}, "Send this to your colleagues: ", link), hint(`It works until ${when(expires_at)}, in place of any earlier link.`));
  };
  const eraseAll = () => desk.api("DELETE", path).then(() => location.replace("#collections"));
  const withdraw = (speaker) => {
    const erase = () => desk.api("DELETE", `${path}/speakers/${encodeURIComponent(speaker.name)}`).then(desk.reload);
    const question = `Erase all takes of ${speaker.name}, in any letter case? Earlier downloads will still hold them.`;
    return Object.assign(action("Erase", erase, question), { ariaLabel: `Erase ${speaker.name}` });
  };
  const rows = speakers.map((each) => [h("bdi", {}, each.name), each.takes, each.sessions, withdraw(each)]);
  place.append(
    facts({ Phrase: h("bdi", {}, found.phrase), Consent: `“${found.consent}”`, Size: `${counted(found.speakers, "speaker")}, ${counted(found.takes, "take")}` }),
    h("div", { className: "row" },
      action("Make a link", invite),
      action("Download", () => download(desk, path, "development-set.zip")),
      action("Delete", eraseAll, `Erase ${name} and everyone in it? This cannot be undone.`)),
    shown,
    h("h2", {}, "Who has answered"),
    table(["Name", "Takes", "Sessions", ""], rows, "Nobody yet."),
  );
}
