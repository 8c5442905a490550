-- Gives pairs and next one fixed order. Lua's own changes from run to run, and with it would change
-- the order of a case's inputs, and so their bits.

local raw_next, sort = next, table.sort
local type_order = { number = 1, string = 2, boolean = 3 }

local function precedes(a, b)
  local a_order, b_order = type_order[type(a)], type_order[type(b)]
  if a_order ~= b_order then
    return a_order < b_order
  end
  if type(a) == "boolean" then
    return b and not a
  end
  return a < b
end

local function ordered(key)
  if not type_order[type(key)] then
    error("a table with " .. type(key) .. " keys has no fixed order: use a list", 0)
  end
  return key
end

local function sorted_keys(t)
  local keys, is_list = {}, true
  for key in raw_next, t do
    keys[#keys + 1] = ordered(key)
    is_list = is_list and key == #keys
  end
  if not is_list then
    sort(keys, precedes)
  end
  return keys
end

function _G.pairs(t)
  local keys, position = sorted_keys(t), 0
  return function()
    repeat
      position = position + 1
    until keys[position] == nil or t[keys[position]] ~= nil
    local key = keys[position]
    if key ~= nil then
      return key, t[key]
    end
  end
end

function _G.next(t, previous)
  local least
  for key in raw_next, t do
    if (previous == nil or precedes(previous, key)) and (least == nil or precedes(ordered(key), least)) then
      least = ordered(key)
    end
  end
  if least ~= nil then
    return least, t[least]
  end
  return nil
end
