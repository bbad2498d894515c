// Cockpit's extension for Pi. It decides nothing: it asks Cockpit, in dialogs that RPC mode passes on.

const SIGNATURE = "cockpit";

const text = (description) => ({ type: "string", description });
const object = (properties, required) => ({ type: "object", properties, required });
const OPTION = object({ label: text("A short answer"), description: text("What choosing it means") }, ["label"]);
const QUESTION = object(
  {
    question: text("The whole question"),
    header: text("A word or two for its topic"),
    options: { type: "array", items: OPTION },
    multiSelect: { type: "boolean", description: "Whether several options may be chosen" },
  },
  ["question"],
);

// A dialog that is cancelled gives an empty answer, which allows nothing.
async function ask(context, subject) {
  const answer = await context.ui.input(JSON.stringify(subject), SIGNATURE, { signal: context.signal });
  return JSON.parse(answer ?? "{}");
}

export default function (pi) {
  if (process.env.COCKPIT_PI_MCP_SERVER) pi.registerMcpServer("cockpit", JSON.parse(process.env.COCKPIT_PI_MCP_SERVER));

  pi.on("session_start", (_, context) => context.ui.setStatus(SIGNATURE, "ready"));

  // Pi also blocks the call if this throws.
  pi.on("tool_call", async ({ toolCallId, toolName, input }, context) => {
    // Another extension can put a tool of its own under a familiar name.
    const tool = pi.getAllTools().find(({ name }) => name === toolName);
    const isKnown = tool?.sourceInfo.source === "builtin" || tool?.parameters === question.parameters;
    const answer = await ask(context, { about: "tool", id: toolCallId, name: toolName, input, isKnown });
    if (answer.allowed !== true) return { block: true, reason: answer.reason ?? "This was not approved." };
    if (answer.path) input.path = answer.path; // the file that was approved, however Pi would read its name
    if (toolName === "grep" && answer.leftOut?.length) leftOut.set(toolCallId, answer.leftOut);
  });

  // Each line of a search begins with its file's path from the folder that was searched.
  const leftOut = new Map();
  pi.on("tool_result", ({ toolCallId, content }) => {
    const names = leftOut.get(toolCallId);
    if (!leftOut.delete(toolCallId)) return;
    const isShown = (line) => !names.some((name) => line.startsWith(name) && /^(\/|:\d+:|-\d+-)/.test(line.slice(name.length)));
    const shown = (text) => text.split("\n").filter(isShown).join("\n") || "No matches found";
    return { content: content.map((part) => (part.type === "text" ? { ...part, text: shown(part.text) } : part)), details: {} };
  });

  pi.on("before_provider_request", async ({ payload }, context) => {
    if (!context.model?.api.startsWith("openai")) return;
    const { tier } = await ask(context, { about: "tier" });
    if (tier) return { ...payload, service_tier: tier };
  });

  const question = {
    name: "question",
    label: "Question",
    description: "Ask the user, and wait for the answers. The user may also answer in words of their own.",
    parameters: object({ questions: { type: "array", items: QUESTION, minItems: 1 } }, ["questions"]),
    async execute(id, { questions }, _signal, _onUpdate, context) {
      const answer = await ask(context, { about: "questions", id, questions });
      return { content: [{ type: "text", text: answer.text ?? "There was no answer." }], details: {} };
    },
  };
  pi.registerTool(question);
}
