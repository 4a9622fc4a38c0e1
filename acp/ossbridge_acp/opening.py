"""What a client hands over when it opens a session: MCP servers and a system prompt."""

from acp import schema
from pydantic import ValidationError

from ossbridge import BadInput, McpServer
from ossbridge.errors import explain
from ossbridge.text import one_line

Opening = schema.NewSessionRequest | schema.LoadSessionRequest | schema.ResumeSessionRequest | schema.ForkSessionRequest


def with_readable_servers(params: object) -> object:
    """The SDK drops, without a word, a server that lacks a field. Clients do leave out lists that are empty."""
    if not isinstance(params, dict) or not isinstance(servers := params.get("mcpServers") or [], list):
        return params
    blank: dict[str, object] = {"command": "", "args": [], "env": [], "headers": []}
    given = ({key: value for key, value in s.items() if value is not None} for s in servers if isinstance(s, dict))
    return params | {"mcpServers": [blank | server for server in given]}


def mcp_servers(request: Opening) -> tuple[dict[str, McpServer], list[str]]:
    """The usable servers by name, and a warning for each of the others."""
    servers, warnings = {}, []
    for server in request.mcp_servers or ():
        try:
            servers[server.name] = _server(server)
        except BadInput as error:
            warnings.append(left_out(server.name, str(error)))
    return servers, warnings


def left_out(server: str, why: str) -> str:
    return f"The MCP server {one_line(server)!r} was left out: {why}."


def _server(server: object) -> McpServer:
    fields: dict[str, object]
    match server:
        case schema.McpServerStdio() if server.command:
            fields = {"command": (server.command, *server.args), "env": {v.name: v.value for v in server.env}}
        case schema.HttpMcpServer() | schema.SseMcpServer():
            fields = {"url": server.url, "transport": server.type, "headers": {h.name: h.value for h in server.headers}}
        case _:
            raise BadInput("it needs a `command`, or the `type` http or sse and a `url`")
    try:
        return McpServer.model_validate(fields)
    except ValidationError as error:
        raise BadInput(explain(error)) from None


def system_prompt(request: Opening) -> str:
    if (prompt := request.system_prompt) is None:
        return ""
    if prompt.mode != "append":
        raise BadInput("`systemPrompt` can only add to ossbridge's own prompt. Use the mode `append`.")
    return "\n\n".join(map(_text, prompt.content))


def _text(block: object) -> str:
    match block:
        case schema.TextContentBlock(text=text):
            return text
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(text=text)):
            return text
        case schema.ResourceContentBlock(uri=uri):
            return uri
    raise BadInput("`systemPrompt` holds something other than text, which the model cannot take. Remove it.")
