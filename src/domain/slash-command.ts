/** Tells a slash command from a message, in what a person typed. It loads no Effect. */

/** A path, such as `/etc/hosts`, is not a command, and nor is anything after a space. */
export const commandIn = (text: string): { readonly command: string; readonly args?: string } | undefined => {
  const [, command, args] = /^\/([\w:.-]+)(?:\s+(.*))?$/s.exec(text.trimEnd()) ?? []
  return command === undefined ? undefined : { command, ...(args && { args }) }
}
