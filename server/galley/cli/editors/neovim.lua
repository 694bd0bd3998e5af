-- Galley for Neovim 0.11 or later. Save this as ~/.config/nvim/plugin/galley.lua.
local shows_progress = false

-- Neovim waits for Enter after a message that does not fit, or that follows another, and that swallows a key.
local function notify(text, level)
  shows_progress = false
  if text:find('\n') or vim.fn.strdisplaywidth(text) >= vim.v.echospace then
    -- This window takes no key, and closes when the cursor moves.
    vim.lsp.util.open_floating_preview(vim.split(text, '\n'), '', { focusable = false, border = 'single' })
  else
    vim.cmd('redraw')
    vim.notify(text, level)
  end
end

local function echo(text)
  local cut = vim.fn.printf('%.*S', vim.v.echospace - 2, text)
  vim.cmd('redraw')
  vim.api.nvim_echo({ { cut == text and text or cut .. '…' } }, false, {})
end

-- Hunks and questions stand under their lines. Unlike Neovim's own virtual lines, these wrap, and code keeps its indentation.
local marks = vim.api.nvim_create_namespace('galley')
vim.diagnostic.handlers.galley = {
  show = function(_, buffer, diagnostics)
    local window = vim.fn.getwininfo(vim.fn.bufwinid(buffer))[1] or { width = vim.o.columns, textoff = 0 }
    local width = math.max(20, window.width - math.max(2, window.textoff) - 2)
    for _, each in ipairs(diagnostics) do
      local rows, colour = {}, 'Diagnostic' .. ({ 'Error', 'Warn', 'Info', 'Hint' })[each.severity]
      for line in vim.gsplit(each.message, '\n') do
        local code = not vim.startswith(each.message, 'Galley') and line:match('^%+(.*)')
        local text = (code or line):gsub('\t', (' '):rep(vim.bo[buffer].tabstop))
        -- An indented line of a question is its command.
        local hang = not code and line:find('^ ') and (' '):rep(6) or ''
        local room = width - #hang
        for number, row in ipairs(vim.fn.matchstrlist({ text .. ' ' }, ('\\v.{0,%d} |.{1,%d}'):format(room - 1, room))) do
          local padding = (' '):rep(width + 2 - vim.fn.strdisplaywidth(row.text))
          local words = { (number > 1 and hang or '') .. row.text, hang == '' and colour or 'Normal' }
          table.insert(rows, code and { { row.text .. padding, 'DiffAdd' } } or { { '┃ ', colour }, words })
        end
      end
      local last = math.min(each.end_lnum, vim.api.nvim_buf_line_count(buffer) - 1)
      vim.api.nvim_buf_set_extmark(buffer, marks, last, 0, { virt_lines = rows })
      if vim.tbl_get(each, 'user_data', 'lsp', 'tags') then
        local replaced = { end_row = last + 1, hl_group = { 'DiffDelete', 'DiagnosticDeprecated' } }
        vim.api.nvim_buf_set_extmark(buffer, marks, math.min(each.lnum, last), 0, replaced)
      end
    end
  end,
  hide = function(namespace, buffer)
    if vim.diagnostic.get_namespace(namespace).opts.galley and vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_clear_namespace(buffer, marks, 0, -1)
    end
  end,
}

local handlers = {
  ['window/showMessage'] = function(_, params, context)
    -- A window would only cover the same question under the cursor.
    local here = { namespace = vim.lsp.diagnostic.get_namespace(context.client_id), lnum = vim.fn.line('.') - 1 }
    local has_room = vim.fn.mode() == 'n' and vim.fn.winline() + 8 < vim.fn.winheight(0)
    if has_room and vim.startswith(params.message, 'Galley asks') and #vim.diagnostic.get(0, here) > 0 then
      return echo(params.message)
    end
    notify(params.message, params.type <= 2 and vim.log.levels.WARN or vim.log.levels.INFO)
  end,
  ['workspace/executeCommand'] = function(failure)
    if failure then notify(failure.message, vim.log.levels.WARN) end
  end,
  -- In the middle of a command or an insertion, the rest of your keys would go into the document.
  ['window/showDocument'] = function(...)
    return vim.fn.mode(1) == 'n' and vim.lsp.handlers['window/showDocument'](...) or { success = false }
  end,
  -- Galley asks this for its own documents, and for applied files that had no unsaved changes.
  -- Only an apply runs your formatter, so that a revert restores the file.
  ['galley/save'] = function(_, params)
    local unsaved = {}
    for _, uri in ipairs(params.uris) do
      local buffer = vim.uri_to_bufnr(uri)
      local update = params.format and 'silent update' or 'noautocmd silent update'
      pcall(vim.api.nvim_buf_call, buffer, function() vim.cmd(update) end)
      if vim.bo[buffer].modified then table.insert(unsaved, uri) end
    end
    return { unsaved = unsaved }
  end,
}

local function start(buffer)
  local file = vim.api.nvim_buf_get_name(buffer)
  return vim.lsp.start({
    name = 'galley',
    cmd = { 'galley', 'lsp' },
    root_dir = vim.fs.root(buffer, { '.git', 'galley.toml' }) or vim.fn.getcwd(),
    init_options = { save = true },
    flags = { debounce_text_changes = 0 },
    handlers = handlers,
    on_init = function(client)
      local own = { galley = true, underline = false, virtual_lines = false, virtual_text = false }
      vim.diagnostic.config(own, vim.lsp.diagnostic.get_namespace(client.id))
    end,
  }, {
    bufnr = buffer,
    attach = file ~= '' and vim.bo[buffer].buftype == '',
    reuse_client = function(client, config)
      return client.name == 'galley' and vim.fs.relpath(client.root_dir, config.root_dir) ~= nil
    end,
  })
end

local group = vim.api.nvim_create_augroup('galley', {})
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufFilePost' }, {
  group = group,
  callback = function(event)
    if vim.bo[event.buf].buftype ~= '' then return end
    start(event.buf)
    if event.file:find('%.galley/review') and vim.lsp.codelens.enable then
      vim.lsp.codelens.enable(true, { bufnr = event.buf })
    end
  end,
})
vim.api.nvim_create_autocmd({ 'WinResized', 'BufWinEnter' }, {
  group = group,
  callback = function()
    for _, client in ipairs(vim.lsp.get_clients({ name = 'galley' })) do
      vim.diagnostic.show(vim.lsp.diagnostic.get_namespace(client.id))
    end
  end,
})
vim.api.nvim_create_autocmd('Syntax', {
  group = group,
  callback = function(event)
    if not vim.api.nvim_buf_get_name(event.buf):find('[/\\]%.galley[/\\]') then return end
    vim.schedule(function()
      if not vim.api.nvim_buf_is_valid(event.buf) then return end
      vim.api.nvim_buf_call(event.buf, function()
        vim.cmd([[
          setlocal wrap linebreak breakindent breakindentopt=shift:2 winhighlight+=LspCodeLens:DiagnosticHint
          syntax match Comment /^\([#*~]\|  [*:(]\).*/
          syntax match Normal /^# \(|\|Checks:\).*/
          syntax match Title /^\(==\|diff\|# Galley\) .*/
          syntax match Identifier /^>.*/
          syntax match DiagnosticWarn /^\([?!]\|# \(!\|CONFLICT\|SENSITIVE\)\).*/
        ]])
      end)
    end)
  end,
})
-- Questions appear where you are, and a task from `galley` in a terminal takes your file and the selected lines.
vim.api.nvim_create_autocmd({ 'BufEnter', 'CursorMoved', 'ModeChanged' }, {
  group = group,
  callback = function()
    local ends = { vim.fn.line('v'), vim.fn.line('.') }
    local last = vim.fn.max(ends) - (vim.fn.mode():find('[vV\22]') and 0 or 1)
    local lines = { start = { line = vim.fn.min(ends) - 1, character = 0 }, ['end'] = { line = last, character = 0 } }
    for _, client in ipairs(vim.lsp.get_clients({ bufnr = 0, name = 'galley' })) do
      client:notify('galley/focus', { uri = vim.uri_from_bufnr(0), range = lines })
    end
  end,
})
vim.api.nvim_create_autocmd('LspProgress', {
  group = group,
  callback = function(event)
    local client, work = vim.lsp.get_client_by_id(event.data.client_id), event.data.params.value
    if not (client and client.name == 'galley' and vim.fn.mode() == 'n') then return end
    local text = work.kind == 'end' and '' or 'Galley: ' .. work.message
    -- The end wipes the last report from the command line, but not a message that has replaced it.
    if text ~= '' or shows_progress then echo(text) end
    shows_progress = text ~= ''
  end,
})

-- :Galley TASK gives a task, with the selected lines if there is a range. :Galley opens the review.
vim.api.nvim_create_user_command('Galley', function(command)
  local client = vim.lsp.get_client_by_id(start(vim.api.nvim_get_current_buf()) or -1)
  if not (client and vim.wait(10000, function() return client.initialized end, 10)) then
    return notify('Galley did not start. Run `galley doctor` in a terminal.', vim.log.levels.ERROR)
  elseif command.args == '' then
    return client:exec_cmd({ title = 'Galley', command = 'galley.open' })
  end
  local last = command.range > 0 and command.line2 or command.line1 - 1
  client:exec_cmd({ title = 'Galley', command = 'galley.run', arguments = { {
    task = command.args,
    uri = vim.fn.bufname() ~= '' and vim.uri_from_bufnr(0) or nil,
    range = { start = { line = command.line1 - 1, character = 0 }, ['end'] = { line = last, character = 0 } },
  } } })
end, { nargs = '*', range = true })
