// Who is signed in. The token is never a cookie, so no other site can make the browser send it.

export const me = {};
export const token = () => sessionStorage.getItem("token");
export const may = (...scopes) => scopes.some((scope) => me.scopes.includes(scope));
export const observes = () => may("observe", "audit", "review");

export function begin(secret, identity) {
  sessionStorage.setItem("token", secret);
  Object.assign(me, identity);
}

export function tenant() {
  const chosen = sessionStorage.getItem("tenant");
  return me.tenants.includes(chosen) ? chosen : me.tenants[0];
}

export const chooseTenant = (name) => sessionStorage.setItem("tenant", name);

/** Reloads, so that nothing of any document stays in memory. */
export function signOut(notice) {
  sessionStorage.clear();
  if (notice) sessionStorage.setItem("notice", notice);
  else history.replaceState(null, "", location.pathname);
  location.reload();
}

export function takeNotice() {
  const notice = sessionStorage.getItem("notice");
  sessionStorage.removeItem("notice");
  return notice;
}
