local Browser = require "spec.report.browser"
local programs = require "spec.layer.programs"
local support = require "spec.support"

local PAINTED = [[(() => {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.filter((value, i) => i % 4 == 3 && value == 255).length;
})()]]

describe("#browser a profile's page", function()
  it("draws its timeline offline, zooms, and keeps the program's name as text", function()
    local folder, words = support.tempdir(), "<!--<script><img src=x onerror=alert(1)>"
    assert(require("luv").fs_symlink(programs.path "healthy", folder .. "/" .. words))
    local command = { folder .. "/" .. words, 3, programs.long() }
    programs.lucl("profile -o run.html", command, { cwd = folder })
    local browser = Browser.start(support.tempdir())
    finally(function()
      browser:stop()
    end)
    browser:open(folder .. "/run.html")
    programs.holds(browser:evaluate "document.body.innerText", words, "churn", "No findings.")
    assert.is_true(browser:evaluate(PAINTED) > 2000)
    assert.equal(0.5, browser:evaluate "document.getElementById('in').click(), view.length / data.wall")
    assert.same({ {}, 1 }, { browser.problems, #browser.requests })
  end)
end)
