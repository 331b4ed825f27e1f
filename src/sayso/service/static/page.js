// The service's own page: the element for the token in the address, or else forms to try the service with a key.

import { call } from "./api.js";
import { announce, clearProblem, onSubmit } from "./forms.js";
import "./voice.js";

const TITLES = { enrol: "Enrol your voice", verify: "Log in by voice", invite: "Lend us your voice", contribute: "Lend us your voice" };
const $ = (id) => document.getElementById(id);
const api = (...request) => call($("key").value.trim(), ...request);

function route() {
  const token = location.hash.slice(1);
  $("start").hidden = Boolean(token);
  $("back").hidden = !token || !$("key").value;
  $("who").textContent = "";
  $("enrol").elements.agreed.checked = false;
  [$("login"), $("enrol")].forEach(clearProblem);
  announce("Voice login");
  $("voice").token = token;
}

function onTry(form, action, prepare) {
  onSubmit(form, async (fields) => {
    if (!$("key").reportValidity()) return;
    const profile = fields.person.value;
    await prepare?.(profile, fields);
    location.hash = (await api("POST", "v1/tokens", { profile, action, upload: true })).secret;
  });
}

onTry($("login"), "verify");
onTry($("enrol"), "enrol", (name, { condition, phrase }) =>
  api("POST", "v1/profiles?restart=true", {
    name,
    consent: { text: $("consent").textContent },
    condition: condition.value,
    phrase: (!phrase.disabled && phrase.value) || null,
  }),
);

const { person, condition, phrase, agreed } = $("enrol").elements;
person.oninput = () => (agreed.checked = false); // Consent is one person's.
condition.onchange = () => {
  phrase.disabled = phrase.parentElement.hidden = ["prompted", "free"].includes(condition.value);
  phrase.required = condition.value === "speaker";
};
condition.onchange();

$("voice").addEventListener("sayso-progress", ({ detail: { session } }) => {
  if (!session) return;
  $("title").textContent = TITLES[session.action];
  $("who").textContent = session.name;
});
addEventListener("hashchange", route);
route();
