local cl = require "lucl"
local of_run = require "lucl.launch.of_run"
local programs = require "spec.layer.programs"

describe("a launch of a program's run", function()
  it("gives the program's bytes as a job, or says why there is none", function()
    local command, seen = { programs.path "arguments", cwd = programs.folder_for_arguments() }, {}
    of_run.each(command, { kernels = { "within", "sample", "twise" } }, function(kernel, launch, why)
      seen[kernel.name] = why or true
      if not launch then return end
      local q = cl.queue(launch.device)
      local job, memory = launch:job(q)
      q:run(job.kernel, job.range, table.unpack(job.args))
      for i, made in ipairs(memory) do
        assert.equal(launch.data[i].after:bytes(), q:read(made):bytes())
      end
    end)
    assert.same({ true, true }, { seen.within, seen.sample })
    assert.matches("never launched it.*'twice'", seen.twise)
  end)
end)
