/** Switching a role's model. A choice is kept only if that model answers. */

import { api } from "../lib/api.js";
import { words } from "../lib/i18n.js";

const CHAIN_LIMIT = 10;

const t = words({
  answered: ["{model} answered: {reply}", "{model} 已回复：{reply}"],
  fellBack: ["Only the fallback, {model}, answered.", "只有备用模型 {model} 作出了回复。"],
});

export const reportOf = (trial) => t("answered", trial);

/** The other roles' lists end with the main one's, which is left out here so that they go on following it. */
export function ownModels(roles, role) {
  if (role === "main") return roles.main;
  const [chain, main] = [roles[role], roles.main].map((models) => models.map((each) => each.name));
  const explains = (_, count) => [...new Set([...chain.slice(0, count), ...main])].join() === chain.join();
  const count = chain.findIndex(explains);
  return count < 0 ? roles[role] : roles[role].slice(0, count);
}

export async function switchIfItAnswers(role, model) {
  const listRoles = async () => (await api("GET", "roles")).roles;
  const before = ownModels(await listRoles(), role).filter((each) => !each.error).map((each) => each.name);
  await api("PUT", `roles/${role}`, { model });
  try {
    const trial = await api("POST", `roles/${role}/test`);
    const [first, ...fallbacks] = (await listRoles())[role];
    if (fallbacks.some((each) => each.name === trial.model)) throw new Error(first.last_error ?? t("fellBack", trial));
    return trial;
  } catch (error) {
    await api("PUT", `roles/${role}`, { model: before.slice(0, CHAIN_LIMIT).join(",") || null });
    throw error;
  }
}
