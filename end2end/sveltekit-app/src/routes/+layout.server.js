export const load = ({ locals }) => ({ member: locals.member });
