-- The global `plugin`. Most of its functions only name an operation in Python, which checks their arguments.

local _ENV, wire, calls, compile = ...

local function operation(name)
  return function(...) return calls.operate("plugin." .. name, ...) end
end

-- For (NAME, [OPTIONS], FUNCTION).
local function with_options(register)
  return function(name, options, callback)
    if callback == nil and type(options) == "function" then options, callback = nil, options end
    return register(name, options, callback)
  end
end

local plugin = {
  media = wire.media,
  json = { encode = operation("json.encode"), decode = operation("json.decode"), null = wire.null, list = wire.list },
  workspace = { path = operation("workspace.path") },
  memory = {},
  http = {},
}
_G.plugin = plugin

for name in ([[settings on_event on_start on_stop on_uninstall cleaner skill route unregister needs undeliverable
               inject ask complete emit report_health check_spending record_spending sleep]]):gmatch("%S+") do
  plugin[name] = operation(name)
end
for name in ("removed revoked export"):gmatch("%S+") do plugin["on_person_" .. name] = operation("on_person_" .. name) end
for name in ("tool command output_channel"):gmatch("%S+") do plugin[name] = with_options(operation(name)) end
for name in ("remember search forget"):gmatch("%S+") do plugin.memory[name] = operation("memory." .. name) end

function plugin.untrusted(text)
  if type(text) ~= "string" then calls.blame("untrusted takes a string") end
  return wire.untrusted(text)
end

function plugin.task(options, callback)
  if callback == nil and type(options) == "function" then options, callback = nil, options end
  calls.operate("plugin.task", options, callback)
end

local function method(name, body)
  return function(self, ...)
    if type(self) ~= "table" then calls.blame("call it with a colon, as in x:" .. name .. "(...)") end
    return body(self, ...)
  end
end

local Context = { __index = {} }

Context.__index.deny = method("deny", function(ctx, reason) ctx.denial = reason ~= "" and reason or "denied" end)

Context.__index.answer = method("answer", function(ctx, text)
  if type(text) ~= "string" then calls.blame("answer takes the text of the reply") end
  ctx.reply = text
end)

Context.__index.require_approval = method("require_approval", function(ctx, reason)
  if type(reason) ~= "string" or reason == "" then calls.blame("require_approval takes a reason to show the owner") end
  ctx.approval_reason = ctx.approval_reason and ctx.approval_reason .. " " .. reason or reason
end)

plugin.stage = with_options(function(stage, options, handler)
  local function run(ctx)
    local returned, problem = handler(setmetatable(ctx, Context))
    if returned == nil and problem ~= nil then error(problem, 0) end
    -- A guard that returns false means to deny, and must not be taken to allow.
    if returned ~= nil and returned ~= ctx then
      error("a handler returns nothing: it changes ctx in place, or calls ctx:deny(reason)", 0)
    end
    return ctx
  end
  calls.operate("plugin.stage", stage, options, type(handler) == "function" and calls.returning("ctx", run) or handler)
end)

local Channel = { __index = {} }

for _, name in ipairs({ "inject", "ask" }) do
  Channel.__index[name] = method(name, function(channel, text, options)
    return calls.operate("channel:" .. name, text, options, channel.name)
  end)
end

function plugin.input_channel(id, options)
  return setmetatable({ name = calls.operate("plugin.input_channel", id, options) }, Channel)
end

function plugin.http.request(verb, url, options)
  if type(options) == "table" and type(options.body) == "string" then -- which may be any bytes
    local copy = {}
    for name, value in pairs(options) do copy[name] = value end
    options, copy.body = copy, wire.media(options.body)
  end
  return calls.operate("plugin.http.request", verb, url, options)
end

for _, verb in ipairs({ "get", "post", "put", "patch", "delete" }) do
  plugin.http[verb] = function(url, options) return plugin.http.request(verb, url, options) end
end

-- The first function that Python knows.
wire.functions[1] = function(name)
  plugin.name, plugin.data_dir = name, calls.operate("plugin.data_dir")
  compile(calls.operate("load"))()
end
