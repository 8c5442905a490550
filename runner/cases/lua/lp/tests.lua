-- lp.test: collects a file's tests, and expands each matrix into cases with IDs.

local lp, native = ...

local MAX_COMBINATIONS, MAX_FILE_COMBINATIONS, MAX_REPEATS = 1000000, 10000000, 1000

local key_types = {
  run = { ["function"] = true },
  matrix = { table = true },
  where = { ["function"] = true },
  defaults = { table = true },
  tier = { string = true, ["function"] = true },
  fuse = { boolean = true, ["function"] = true },
  repeats = { number = true },
}
local tiers = { quick = true, standard = true, full = true }

local tests, is_closed, file_combinations = {}, false, 0

local function mistake(message, ...)
  error(message:format(...), 0)
end

-- A metatable under which a misspelt name is a mistake, and not a silent nil.
local function refusing(what)
  return {
    __index = function(names, key)
      native.unknown(what, key, names)
    end,
  }
end

-- Helpers may ask for an axis that a test lacks, so here only a slip of the finger is a mistake.
local careful_axes = {
  __index = function(p, key)
    if native.is_slip(key, p) then
      native.unknown("axis", key, p)
    end
  end,
}

local function spell_number(number)
  local whole = math.tointeger(number)
  if whole and 1 / number ~= -math.huge then
    return tostring(whole)
  end
  if number ~= number then
    return "nan"
  end
  for digits = 1, 17 do
    local text = ("%." .. digits .. "g"):format(number)
    if tonumber(text) == number or digits == 17 then
      return text
    end
  end
end

local function spell_table(value)
  if value.name ~= nil then
    return value.name
  end
  local lengths = {}
  for key, length in pairs(value) do
    if key ~= #lengths + 1 or type(length) ~= "number" or not math.tointeger(length) then
      mistake("an axis value that is a table must be a shape, or have a name field")
    end
    lengths[key] = spell_number(length)
  end
  return #lengths == 0 and "scalar" or table.concat(lengths, "x")
end

local spellers = { number = spell_number, table = spell_table, string = tostring, boolean = tostring }

local function spell(value)
  local speller = spellers[type(value)] or mistake("an axis value cannot be a %s", type(value))
  local text = speller(value)
  native.check_name(text, "the axis value")
  return text
end

-- Returns the axes in the order of their names, each with its values and their parts of the ID.
local function read_axes(matrix, defaults)
  for name in pairs(defaults) do
    if matrix[name] == nil then
      native.unknown("axis in defaults", name, matrix)
    end
  end
  local axes, combinations = {}, 1.0
  for name, values in pairs(matrix) do
    native.check_name(name, "the axis name")
    local axis = { name = name, values = {}, labels = {}, in_id = {} }
    local default = defaults[name] ~= nil and spell(defaults[name])
    local has_default = not default
    for position, value in pairs(type(values) == "table" and values or {}) do
      if position ~= #axis.values + 1 then
        mistake("axis %s must be a list, without names or nils", name)
      end
      local text = spell(value)
      has_default = has_default or text == default
      axis.values[position] = value
      axis.labels[position] = name .. "=" .. text
      axis.in_id[position] = text ~= default
    end
    if #axis.values == 0 then
      mistake("axis %s must be a list of one or more values", name)
    end
    if not has_default then
      mistake("the default %s is not a value of axis %s", default, name)
    end
    axes[#axes + 1] = axis
    combinations = combinations * #axis.values
  end
  if combinations > MAX_COMBINATIONS then
    mistake("the matrix has %.0f combinations, past the limit of %d", combinations, MAX_COMBINATIONS)
  end
  file_combinations = file_combinations + combinations
  if file_combinations > MAX_FILE_COMBINATIONS then
    mistake("the file's matrices pass the limit of %d combinations in all", MAX_FILE_COMBINATIONS)
  end
  return axes
end

local function check_spec(spec)
  if type(spec) ~= "table" then
    mistake("lp.test takes a name and then a table")
  end
  for key, value in pairs(spec) do
    local types = key_types[key] or native.unknown("test key", key, key_types)
    if not types[type(value)] then
      mistake("%s cannot be a %s", key, type(value))
    end
  end
  if not spec.run then
    mistake("the test has no run function")
  end
  if type(spec.tier) == "string" and not tiers[spec.tier] then
    native.unknown("tier", spec.tier, tiers)
  end
  local repeats = math.tointeger(spec.repeats or 1)
  if not repeats or repeats < 1 or repeats > MAX_REPEATS then
    mistake("repeats must be an integer from 1 to %d", MAX_REPEATS)
  end
end

function lp.test(name)
  native.check_name(name, "the test name")
  if is_closed then
    mistake("lp.test cannot stand inside another test")
  end
  if tests[name] then
    mistake("duplicate ID: line %d already has a test named %s", tests[name].line, name)
  end
  local test = { name = name, line = native.line() }
  tests[#tests + 1], tests[name] = test, test
  return function(spec)
    check_spec(spec)
    test.spec = table.pack(spec.run, spec.where, spec.tier or "standard", spec.fuse, spec.repeats or 1)
    test.axes = read_axes(spec.matrix or {}, spec.defaults or {})
  end
end

local function resolve(setting, p)
  if type(setting) == "function" then
    return setting(p)
  end
  return setting
end

-- Returns how many cases the test has.
local function expand(test, path)
  local run, where, tier, fuse, repeats = table.unpack(test.spec, 1, 5)
  local axes, chosen, count = test.axes, {}, 0
  local function choose(depth, id, separator, labels)
    local axis = axes[depth]
    if axis then
      for position, value in ipairs(axis.values) do
        local label = axis.labels[position]
        chosen[depth] = value
        if axis.in_id[position] then
          choose(depth + 1, id .. separator .. label, ",", labels .. "," .. label)
        else
          choose(depth + 1, id, separator, labels .. "," .. label)
        end
      end
      return
    end
    local p = setmetatable({}, careful_axes)
    for i = 1, #axes do
      p[axes[i].name] = chosen[i]
    end
    if not where or where(p) then
      count = count + 1
      local case_tier = resolve(tier, p)
      if not tiers[case_tier] then
        mistake("%s:%d: the tier of %s is %s, not quick, standard or full", path, test.line, id, case_tier)
      end
      native.case(id, test.line, case_tier, resolve(fuse, p), repeats, labels, run, p)
    end
  end
  choose(1, native.test(test.name), ":", "")
  return count
end

for _, facts in pairs(lp.formats) do
  setmetatable(facts, refusing("fact of " .. facts.name))
end
setmetatable(lp.formats, refusing("format"))
setmetatable(lp.witness, refusing("witness"))
setmetatable(lp, refusing("name in lp:"))

return function(file, path)
  file()
  is_closed = true
  for _, test in ipairs(tests) do
    if not test.axes then
      mistake('%s:%d: lp.test "%s" lacks its table', path, test.line, test.name)
    end
    if expand(test, path) == 0 then
      mistake("%s:%d: where keeps no combination of test %s", path, test.line, test.name)
    end
  end
end
