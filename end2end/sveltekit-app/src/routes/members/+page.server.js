export function load({ setHeaders }) {
  // A common mistake: the page is the same for every member, but it is not for everyone.
  setHeaders({ "cache-control": "max-age=0, s-maxage=300" });
  return { text: "For members only" };
}
