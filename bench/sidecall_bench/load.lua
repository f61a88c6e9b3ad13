-- wrk's script. Arguments: a seed, a number of choices, the request as text, and the strings that every answer must
-- hold, where a|b means either.
-- In the request, <n> is new each time and <call> stays the same for four requests of a connection's worth apart.
-- <rising> is like <call>, but counts up instead of being random. <any> is one of the choices.
local threads, started = {}, os.time()
function setup(thread) table.insert(threads, thread) end

local parts, wanted, sent, calls, choices, rises = {}, {}, 0, {}, 1, false
wrong, example = 0, ""

function init(args)
  math.randomseed(tonumber(args[1]))
  choices = tonumber(args[2])
  for text, hole in (args[3] .. "<end>"):gmatch("(.-)<(%l+)>") do
    table.insert(parts, { text, hole })
    rises = rises or hole == "rising"
  end
  for at = 4, #args do
    local either = {}
    for text in args[at]:gmatch("[^|]+") do table.insert(either, text) end
    table.insert(wanted, either)
  end
end

local function random_id() return string.format("%08x%08x", math.random(0, 0x7fffffff), math.random(0, 0x7fffffff)) end

function request()
  local lane = sent % 64
  if sent % 256 < 64 then calls[lane] = random_id() end
  local values, pieces = { n = string.format("%010d", sent + 1), call = calls[lane] }, {}
  if rises then values.rising = string.format("%08x%08x", started, math.floor(sent / 256) * 64 + lane) end
  sent = sent + 1
  if choices > 1 then values.any = string.format("%04d", math.random(0, choices - 1)) else values.any = "0000" end
  for at, part in ipairs(parts) do pieces[at] = part[1] .. (values[part[2]] or "") end
  return table.concat(pieces)
end

local function holds(body, either)
  for _, text in ipairs(either) do
    if body:find(text, 1, true) then return true end
  end
end

function response(status, _, body)
  for _, either in ipairs(wanted) do
    if status ~= 200 or not holds(body, either) then
      wrong, example = wrong + 1, status .. " " .. body:sub(1, 400):gsub("%s", " ")
      return
    end
  end
end

function done(summary, latency)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  io.write(string.format("\nRESULT %d %d %d %d %s\n", summary.requests, summary.duration, latency:percentile(50),
    threads[1]:get("wrong") + lost, threads[1]:get("example")))
end
