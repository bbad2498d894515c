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

const tell = (context, subject, text) => context.ui.setStatus(`${SIGNATURE}-${subject}`, text);

export default function (pi) {
  if (process.env.COCKPIT_PI_MCP_SERVER) pi.registerMcpServer("cockpit", JSON.parse(process.env.COCKPIT_PI_MCP_SERVER));

  // Another extension can change each of these.
  for (const change of ["session_start", "model_select", "thinking_level_select"])
    pi.on(change, (_, context) => tell(context, "state", change));

  // A prompt gets its id when it is stored, which is after its own last event.
  let isAfterPrompt = false;
  pi.on("message_start", ({ message }, context) => {
    const isPrompt = (entry) => entry.message?.role === "user";
    if (isAfterPrompt) tell(context, "prompt", context.sessionManager.getBranch().findLast(isPrompt)?.id);
    isAfterPrompt = message.role === "user";
  });

  // Pi also blocks the call if this throws.
  pi.on("tool_call", async ({ toolCallId, toolName, input }, context) => {
    // Another extension can put a tool of its own under a familiar name.
    const tool = pi.getAllTools().find(({ name }) => name === toolName);
    const isKnown = tool?.sourceInfo.source === "builtin" || tool?.parameters === question.parameters;
    const answer = await ask(context, { about: "tool", id: toolCallId, name: toolName, input, isKnown });
    if (answer.allowed !== true) return { block: true, reason: answer.reason ?? "This was not approved." };
    if (answer.path) input.path = answer.path; // the file that was approved, however Pi would read its name
    if (toolName === "grep" && answer.leftOut?.length) leftOut.set(toolCallId, answer.leftOut);
    awaited.add(toolCallId);
  });

  // An allowed call that ends without a result was blocked by another extension. Pi reports it as any failure.
  const awaited = new Set();
  pi.on("tool_result", ({ toolCallId }) => void awaited.delete(toolCallId));
  pi.on("tool_execution_end", ({ toolCallId }, context) => {
    if (awaited.delete(toolCallId) && !context.signal?.aborted) tell(context, "blocked", toolCallId);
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
